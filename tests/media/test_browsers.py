"""A box that a browser measured shows the model that very part of the page."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.support.events import AbstractEventListener, EventFiringWebDriver

from engine import InputError, load_image
from engine.media.images import read_picture
from engine.protocol import Answer, Result
from engine.testing.suite import SuiteLens
from tests.support import documents
from tests.support.browser import NO_OTHER_HOST
from tests.support.documents import BLUE, RED
from tests.support.places import unavailable
from tests.support.tables import DETAILS, FakeLens

pytestmark = pytest.mark.slow

FITTED = '<meta name="viewport" content="width=device-width">'
CARD = f"""<div id="card"
style="position:absolute;left:30.5px;top:{{top}}px;width:300px;height:200px;background:rgb{BLUE}">
<div id="it" style="position:absolute;left:110px;top:70px;width:160px;height:60px;background:rgb{RED}"></div></div>"""


class Watcher(FakeLens):
    """Keeps what a model would be shown, and agrees to everything from its `agrees_at`th look on."""

    def __init__(self, agrees_at=1, after_look=lambda: None):
        self.seen, self._agrees_at, self._after_look = [], agrees_at, after_look

    def decide(self, request, **options):
        self.seen += [read_picture(item, None) for item in request.items.values()]
        self._after_look()
        yes = float(len(self.seen) >= self._agrees_at)
        answers = {name: Answer.of(question, [yes, 1 - yes]) for name, question in request.questions.items()}
        return Result(
            model="watcher",
            answers=answers,
            usage=dict(input_tokens=0, output_tokens=0),
            jevlens=DETAILS | dict(warnings=()),
        )


def seen(given, region):
    (watcher := Watcher()).ask(given, "", ["A"], region=region)
    return watcher.seen[0]


def assert_is_the_box(media, scale):
    """All of it and nothing else, but for the pixels that its edge runs through."""
    (picture,), edge = media.frames, int(np.ceil(scale))
    assert (picture.size, media.notes) == (pytest.approx((160 * scale, 60 * scale), abs=2), ())
    assert (np.asarray(picture)[edge:-edge, edge:-edge] == RED).all()


def long_page(folder, head=FITTED, top=1500):
    html = f'<!doctype html>{head}<body style="height:4000px;background:rgb{BLUE}">{CARD.format(top=top)}'
    return documents.put(folder, "long.html", html.encode()).as_uri()


@pytest.mark.parametrize("scale", [1, 1.25, 2, 3])
def test_playwrights_box_is_in_css_pixels_and_four_numbers_are_the_pictures(visit, tmp_path, scale):
    page = visit(documents.dense_screen(tmp_path).as_uri(), device_scale_factor=scale)
    box = page.locator("#it").bounding_box()
    assert_is_the_box(seen(page, box), scale)
    assert_is_the_box(seen(page.locator("#it"), box), scale)
    assert_is_the_box(seen(page, [number * scale for number in (200, 120, 160, 60)]), scale)
    assert seen(page.screenshot(), box).full_size == (160, 60)


@pytest.mark.parametrize(
    ("head", "is_mobile", "zoom"),
    [(FITTED, False, 1), (FITTED, True, 1), ("", True, 412 / 980)],
    ids=["desk", "phone", "zoomed out"],
)
def test_on_a_scrolled_page_and_in_a_locator_that_has_yet_to_be_scrolled_to(visit, tmp_path, head, is_mobile, zoom):
    screen = dict(viewport=dict(width=412, height=500), device_scale_factor=2.625, is_mobile=is_mobile)
    page, watcher = visit(long_page(tmp_path, head), **screen), Watcher(agrees_at=2)
    watcher.check(page.locator("#card"), "A", region=page.locator("#it").bounding_box(), timeout=60)
    for media in watcher.seen:
        assert_is_the_box(media, media.frames[0].width / 160)
    page.evaluate("scrollTo(0, 1400)")
    assert_is_the_box(seen(page, page.locator("#it").bounding_box()), 2.625 * zoom)


def test_the_fixture_keeps_the_box_that_failed(visit, tmp_path):
    page, lens = (
        visit(documents.dense_screen(tmp_path).as_uri(), device_scale_factor=2),
        SuiteLens(tmp_path, tmp_path.with_suffix(".records")),
    )
    lens._opened = Watcher(agrees_at=99)
    with pytest.raises(AssertionError, match="The picture that was judged") as failure:
        lens.check(page, "A", region=page.locator("#it").bounding_box())
    assert load_image(str(failure.value).rpartition("judged: ")[2]).getcolors() == [(320 * 120, RED)]


@pytest.fixture(scope="module", params=[(1.5, False), (3, True)], ids=["desk", "phone"])
def selenium(request):
    """A driver, and its device scale."""
    program, (scale, is_mobile) = shutil.which("chromedriver"), request.param
    if program is None:
        unavailable("chromedriver is not on the PATH")
    options = webdriver.ChromeOptions()
    for argument in ["--headless", "--no-sandbox", "--allow-file-access-from-files", *NO_OTHER_HOST]:
        options.add_argument(argument)
    if is_mobile:
        options.add_experimental_option(
            "mobileEmulation", {"deviceMetrics": dict(width=400, height=600, pixelRatio=scale)}
        )
    else:
        options.add_argument(f"--force-device-scale-factor={scale}")
    with webdriver.Chrome(options, webdriver.ChromeService(program)) as driver:
        yield driver, scale


class Complaints(AbstractEventListener):
    def __init__(self):
        self.heard = []

    def on_exception(self, exception, driver):
        self.heard.append(exception)


class Delegate:
    """A team's own wrapper."""

    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        return getattr(self._inner, name)


@pytest.mark.parametrize("wrapper", ["none", "events", "delegate"])
def test_seleniums_rect_is_in_the_documents_css_pixels(selenium, tmp_path, wrapper):
    (driver, scale), listener = selenium, Complaints()
    driver = EventFiringWebDriver(driver, listener) if wrapper == "events" else driver
    driver.get(long_page(tmp_path))
    card, rect = driver.find_element("id", "card"), driver.find_element("id", "it").rect
    if wrapper == "delegate":
        driver, card = Delegate(driver), Delegate(card)
    assert_is_the_box(seen(card, rect), scale)
    driver.execute_script("scrollTo(0, 1400)")
    watcher = Watcher(agrees_at=2, after_look=lambda: driver.execute_script("scrollBy(0, 90)"))
    watcher.check(driver, "A", region=rect, timeout=60)
    for media in watcher.seen:
        assert_is_the_box(media, scale)
    assert (len(watcher.seen), load_image(card).height, listener.heard) == (2, pytest.approx(200 * scale, abs=2), [])


def test_seleniums_rect_in_a_frame(selenium, tmp_path):
    driver, scale = selenium
    for address, is_ours in [(long_page(tmp_path), True), (f"data:text/html,{CARD.format(top=0)}", False)]:
        style = "margin:40px 9px;border:5px solid;padding:7px;width:340px;height:250px"
        frame = f"{FITTED}<iframe src='{address}' style='{style}'>"
        driver.get(documents.put(tmp_path, "outer.html", frame.encode()).as_uri())
        driver.switch_to.frame(0)
        driver.execute_script("scrollTo(0, 1480)")
        rect = driver.find_element("id", "it").rect
        if is_ours:
            assert_is_the_box(seen(driver, rect), scale)
        else:
            with pytest.raises(InputError, match="frame from another site"):
                seen(driver, rect)


@pytest.mark.parametrize("size", [(300, 2500), (2500, 2500)])
def test_a_part_of_an_element_that_is_larger_than_seleniums_screen(selenium, tmp_path, size):
    driver, scale = selenium
    driver.get(long_page(tmp_path))
    card = driver.find_element("id", "card")
    driver.execute_script("arguments[0].style.cssText += arguments[1]", card, "width:{}px;height:{}px".format(*size))
    rect = driver.find_element("id", "it").rect
    assert_is_the_box(seen(card, rect), scale)
    zoom = driver.execute_script("return visualViewport.scale")  # a phone zooms out to fit the element's width
    assert_is_the_box(seen(driver, rect), scale * zoom)


def test_a_native_apps_rect_is_in_its_windows_points():
    phone = SimpleNamespace(
        context="NATIVE_APP",
        execute_script=pytest.fail,
        get_window_size=lambda: dict(width=390, height=844),
        get_screenshot_as_png=lambda: documents.encoded(documents.scene(RED, (1170, 2532)), "PNG"),
    )
    assert_is_the_box(seen(phone, dict(x=10, y=20, width=160, height=60)), 3)
