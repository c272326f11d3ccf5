"""Screenshots of Playwright's pages and locators, and of Selenium's drivers and elements. Neither is imported."""

import inspect
import io
import math
from collections.abc import Mapping
from typing import Any

from PIL import Image

from ..protocol import InputError, Region

PLAYWRIGHT_SCALE = "devicePixelRatio * visualViewport.scale"  # a phone may show the page zoomed out
# Playwright's boxes start from the screen's corner, but Selenium's from that of the current frame's document.
# This gives the screen's corner in Selenium's terms, and the scale.
SELENIUM_SCREEN = """
let frame = window, left = 0, top = 0;
for (; frame !== frame.parent; frame = frame.parent) {
  const holder = frame.frameElement;
  if (!holder) return null;
  const box = holder.getBoundingClientRect(), style = frame.parent.getComputedStyle(holder);
  left -= box.left + holder.clientLeft + parseFloat(style.paddingLeft);
  top -= box.top + holder.clientTop + parseFloat(style.paddingTop);
}
const screen = frame.visualViewport;
return [left + scrollX + screen.offsetLeft, top + scrollY + screen.offsetTop, devicePixelRatio * screen.scale];
"""


def is_live(given: Any) -> bool:
    """Whether it is a browser's page or element, of which each screenshot may differ."""
    given = _unwrapped(given)
    # On an element that is a property, which would take a screenshot.
    return (
        hasattr(type(given), "screenshot_as_png") or _can(given, "get_screenshot_as_png") or _can(given, "screenshot")
    )


def screenshot(given: Any) -> bytes:
    given = _unwrapped(given)
    if _can(given, "get_screenshot_as_png"):
        return given.get_screenshot_as_png()
    png = getattr(given, "screenshot_as_png", None)
    if png is not None:
        return png
    _refuse_async(given)
    return given.screenshot()


class BoxOnScreen:
    """A box in CSS pixels, as the browser's library measured it, and the page or element that it is a part of."""

    def __init__(self, given: Any, box: Mapping[str, float]) -> None:
        self._given, self._box = _unwrapped(given), box
        _refuse_async(self._given)
        # Measured now, because a screenshot scrolls its element into view, and the box is from before that.
        self._element = None
        if _can(self._given, "bounding_box"):
            self._element = self._given.bounding_box()
            if self._element is None:
                raise InputError("The element is not visible, so a region of it cannot be found.")
        elif not _can(self._given, "get_screenshot_as_png"):
            self._element = getattr(self._given, "rect", None)

    def capture(self) -> tuple[bytes, Region]:
        """A new screenshot, and the box in its pixels."""
        png = screenshot(self._given)
        with Image.open(io.BytesIO(png)) as picture:
            size = picture.size
        left, top, scale = self._corner_and_scale(size)
        x, width = _span(self._box["x"] - left, self._box["width"], scale, size[0])
        y, height = _span(self._box["y"] - top, self._box["height"], scale, size[1])
        return png, Region(x, y, width, height)

    def _corner_and_scale(self, size: tuple[int, int]) -> tuple[float, float, float]:
        """Where the screenshot starts in the box's terms, and how many of its pixels make a CSS pixel."""
        given, element = self._given, self._element
        if element and _can(given, "bounding_box"):  # Playwright widens the element to whole CSS pixels
            left, right = math.floor(element["x"] + 1e-3), math.ceil(element["x"] + element["width"] - 1e-3)
            top, bottom = math.floor(element["y"] + 1e-3), math.ceil(element["y"] + element["height"] - 1e-3)
            return left, top, sum(size) / (right - left + bottom - top)
        if _can(given, "evaluate"):
            return 0, 0, given.evaluate(PLAYWRIGHT_SCALE)
        if element:
            return element["x"], element["y"], _scale_of_element(given, element, size)
        if _is_native_app(given):
            return 0, 0, size[0] / given.get_window_size()["width"]
        if not _can(given, "execute_script"):
            return 0, 0, 1
        screen = given.execute_script(SELENIUM_SCREEN)
        if screen is None:
            raise InputError(
                "The driver is in a frame from another site, whose place on the screen cannot be found. "
                "Give the element itself as the picture."
            )
        return screen[0], screen[1], screen[2]


def _scale_of_element(given: Any, rect: Mapping[str, float], size: tuple[int, int]) -> float:
    """Its driver is asked where it can be, since Selenium cuts an element's screenshot off at the screen's edges."""
    driver = getattr(given, "parent", None)
    if _can(driver, "execute_script") and not _is_native_app(driver):
        # However far a phone has zoomed the page out, an element's screenshot is at full size.
        return driver.execute_script("return devicePixelRatio")  # type: ignore[union-attr]
    return max(size[0] / rect["width"], size[1] / rect["height"])


def _is_native_app(driver: Any) -> bool:
    """Appium's driver, on a screen that runs no scripts."""
    return getattr(driver, "context", None) == "NATIVE_APP"


def _span(start: float, length: float, scale: float, side: int) -> tuple[int, int]:
    """The first pixel and their number. What only rounding puts beyond the picture's side is left off."""
    first, end, slack = round(start * scale), round((start + length) * scale), math.ceil(scale)
    if -slack <= first < 0:
        first = 0
    if side < end <= side + slack:
        end = side
    return first, end - first


def _unwrapped(given: Any) -> Any:
    """Selenium's event-firing wrappers would report each attribute that we look for in vain to their listener."""
    for inner in ("wrapped_driver", "wrapped_element"):
        if hasattr(type(given), inner):
            return _unwrapped(getattr(given, inner))
    return given


def _can(given: Any, method: str) -> bool:
    return callable(getattr(given, method, None))


def _refuse_async(given: Any) -> None:
    if inspect.iscoroutinefunction(getattr(given, "screenshot", None)):
        raise InputError("An async page cannot be waited for here. Give its screenshot: await page.screenshot().")
