"""What is a change of the picture, and what is not."""

from itertools import pairwise

import av
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageChops

from engine.media.cameras.shots import Shot
from engine.media.change import TO_ASK, ChangeDetector, thumbnail
from engine.media.playback import Decoded
from engine.protocol import WHOLE
from tests.support.cameras import GREEN, RED, Yard


def asked(draw, seconds, cells=thumbnail):
    detector, found = ChangeDetector(), []
    for second in seconds:
        if detector.look(cells(draw(second)), second) in TO_ASK:
            detector.note_asked()
            found.append(second)
    return found


def from_planes(picture):
    frame = av.VideoFrame.from_image(picture).reformat(format="yuv420p")
    return Shot(Decoded(frame, 0, 1, None), 0).cells("it", WHOLE)


@pytest.mark.parametrize("cells", [thumbnail, from_planes])
def test_noise_dusk_and_a_clock_are_asked_about_only_now_and_then(cells):
    found = asked(Yard(noise=8, dusk=0.001), range(200), cells)
    assert [second for second in found if second > 15] == [found[-4] + wait for wait in (60, 120, 180)]


@settings(max_examples=10)
@given(st.integers(0, 310), st.integers(25, 170), st.integers(16, 24), st.sampled_from([thumbnail, from_planes]))
def test_a_small_thing_is_seen_as_it_comes_and_as_it_goes_wherever_it_is(x, y, start, cells):
    found = asked(Yard((start, start + 4), thing=(x, y, 8)), range(start + 8), cells)
    assert [second for second in found if second > 15] == [start, start + 4]


@pytest.mark.parametrize("cells", [thumbnail, from_planes])
@pytest.mark.parametrize("size", [(1, 1), (9, 11), (33, 200), (642, 362)])
@pytest.mark.parametrize("later", [RED, (10, 30, 10)], ids=["colour alone", "the light goes out"])
def test_a_change_of_the_whole_picture_is_one_at_any_size(later, size, cells):
    assert asked(lambda second: Image.new("RGB", size, GREEN if second < 5 else later), range(9), cells) == [0, 5]


def test_a_thing_that_comes_slowly_is_compared_with_the_last_frame_that_was_asked():
    before, after = (Yard(*events, noise=0, clock=False)(0) for events in ([], [(0, 1)]))
    assert 5 < len(asked(lambda second: Image.blend(before, after, second / 50), range(50))) < 15


def test_a_thing_beside_the_clock_is_seen():
    assert [second for second in asked(Yard((25, 29), thing=(108, 4, 12)), range(35)) if second > 15] == [25, 29]


def test_a_restless_part_is_asked_about_every_third_second_and_a_moving_camera_always():
    yard = Yard(clock=False)

    def leaves(second):
        picture = yard(second)
        picture.paste((40, 40 + second % 5 * 25, 40), (140, 70, 180, 110))
        return picture

    def fox(second):
        picture = leaves(second)
        picture.paste(RED, (150, 80, 170, 100) if second == 8 else (0, 0, 0, 0))
        return picture

    assert [later - earlier for earlier, later in pairwise(asked(leaves, range(15))[3:])] == [3, 3, 3]
    assert {8, 9} <= set(asked(fox, range(15)))
    assert asked(lambda second: ImageChops.offset(yard(0), 20 * second), range(12)) == list(range(12))
