import pytest
from PIL import Image

from engine import InputError, load_image
from tests.support.places import PHOTO


def test_a_path_bytes_and_a_pil_image_give_the_same_pixels():
    with Image.open(PHOTO) as opened:
        assert len({load_image(given).tobytes() for given in (PHOTO, str(PHOTO), PHOTO.read_bytes(), opened)}) == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [("absent.png", 'no file "absent.png"'), (5, "not as a int"), ("http://127.0.0.1/a.png", "not fetched")],
)
def test_what_is_no_picture_is_named(given, message):
    with pytest.raises(InputError, match=message):
        load_image(given)
