"""A stream of JPEGs is told from a photo that carries other pictures."""

import pytest

from engine import InputError
from engine.media.animation import open_video
from engine.media.images import read_picture
from engine.media.sources import media_item
from tests.support.pictures import saved
from tests.support.recordings import BLUE, RED, recording, scene

FIRST, SECOND = saved(scene(RED), "JPEG"), saved(scene(BLUE), "JPEG")
STREAMS = {
    "FFmpeg's": recording([RED, BLUE], "mjpeg", "mjpeg"),
    "padded": FIRST + bytes(700) + SECOND,
    "a network camera's": FIRST + b"\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n" + SECOND,
}
PHOTOS = {
    "MPO": saved(scene(RED), "MPO", save_all=True, append_images=[scene(BLUE)]),
    "gain map": saved(scene(RED), "JPEG", xmp=b'<x hdrgm:Version="1.0"/>') + SECOND,
    "grey depth map": FIRST + saved(scene(RED).convert("L"), "JPEG"),
    "thumbnail after": FIRST + saved(scene(RED, (160, 120)), "JPEG"),
    "thumbnail inside": saved(scene(RED), "JPEG", comment=SECOND + SECOND),
    "motion photo": FIRST + recording([RED], "mov", "mjpeg"),
    "named trailer": FIRST + b"\0\0\x01\x0a\x0e\0\0\0DualShot_Image" + SECOND,
}


def notes(data):
    return read_picture(media_item(data, "it"), 10**6).notes


@pytest.mark.parametrize("data", STREAMS.values(), ids=STREAMS)
def test_a_bare_stream_says_that_one_frame_was_used(data):
    assert notes(data) == ("There are several frames in it. Only frame 1 was used.",)
    with pytest.raises(InputError, match="bare Motion JPEG"):
        open_video(data, "it")


@pytest.mark.parametrize("data", PHOTOS.values(), ids=PHOTOS)
def test_a_photo_with_more_pictures_gets_no_warning(data):
    assert notes(data) == ()
