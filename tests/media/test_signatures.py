"""What counts as a near copy of a picture, and what does not."""

import io

import pytest
from PIL import Image, ImageDraw, ImageFont

from engine.media.signatures import is_near_copy, is_same_view, signature_of
from engine.media.sources import media_item
from tests.support.places import PHOTO


def signature(picture, quality=90):
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return signature_of(media_item(file.getvalue(), "it"))


@pytest.fixture
def photo():
    return Image.open(PHOTO).convert("RGB")


def test_a_photo_resized_saved_again_or_from_a_burst_is_a_near_copy(photo):
    width, height = photo.size
    own, moved = signature(photo), signature(photo.crop((width * 0.04, height * 0.02, width, height)))
    assert is_near_copy(own, signature(photo.reduce(3), 50)) and is_near_copy(own, moved)
    assert not is_same_view(own, moved)
    assert not is_near_copy(own, signature(photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT)))


def test_a_small_thing_before_a_fixed_camera_makes_another_picture(photo):
    own = signature(photo)
    ImageDraw.Draw(photo).rectangle((100, 100, 100 + photo.width // 40, 100 + photo.height // 20), "blue")
    assert not is_near_copy(own, signature(photo))


def test_pages_that_differ_in_one_word_and_plain_pictures_are_no_copies():
    def invoice(word, scale=1):
        page, font = Image.new("RGB", (1240, 1754), "white"), ImageFont.load_default(26)
        for line in range(30):
            ImageDraw.Draw(page).text((100, 100 + 45 * line), f"Item {line} of this invoice", "black", font)
        ImageDraw.Draw(page).text((900, 1500), word, "black", font)
        return signature(page.reduce(scale))

    assert is_near_copy(invoice("Paid"), invoice("Paid", 2)) and not is_near_copy(invoice("Paid"), invoice("Unpaid"))
    assert not is_near_copy(*(signature(Image.new("RGB", (64, 64), (200, green, 0))) for green in (10, 11)))
