"""The page in Firefox and in WebKit, through Selenium."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest
from selenium import webdriver
from selenium.common import TimeoutException, WebDriverException
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.batches import pictures
from tests.support.engines import probabilities
from tests.support.places import PHOTO, unavailable
from tests.support.servers import served

QUESTIONS = ["There is a cup", "Which? [a | b]"]


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or unavailable(f"{names[0]} is not on the PATH")


@contextmanager
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.set_preference("network.proxy.type", 0)
    options.set_preference("network.dns.disabled", True)  # so that it finds none of its maker's services
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        yield driver


@contextmanager
def webkit():
    """It has no headless mode, so it gets a screen of its own."""
    with subprocess.Popen([program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE) as screen:
        try:
            settings = {"DISPLAY": f":{int(screen.stdout.readline())}"}
            service = webdriver.WebKitGTKService(program("WebKitWebDriver"), env=os.environ | settings)
            with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
                yield driver
        finally:
            screen.terminate()


class Visitor:
    def __init__(self, driver):
        self.driver, self._wait = driver, WebDriverWait(driver, 45, 0.1, [WebDriverException])

    def do(self, selector, act=lambda element: None):
        """Once it is there, and again if it was redrawn meanwhile."""
        self._wait.until(lambda _: act(self.driver.find_element("css selector", selector)) or True, selector)

    def click(self, selector):
        self.do(selector, lambda element: element.click())

    def type(self, selector, *keys):
        self.do(selector, lambda element: element.send_keys(*keys))

    def read(self, selector, name="textContent"):
        script = "return [...document.querySelectorAll(arguments[0])].map((element) => element[arguments[1]])"
        return self._wait.until(lambda _: self.driver.execute_script(script, selector, name), selector)

    def sees(self, selector, text):
        with suppress(TimeoutException):
            self._wait.until(lambda _: text in self.read(selector, "innerText")[0])
        assert text in self.read(selector, "innerText")[0]

    def bars(self):
        return list(map(float, self.read("#answers [role=meter]", "ariaValueNow")))


@pytest.mark.parametrize("browser_of", [firefox, webkit])
def test_a_visitor_asks_reloads_shares_opens_the_link_and_labels_a_batch(tiny, tmp_path, browser_of):
    files = [str(tmp_path / name) for name in pictures(tmp_path, 3)]
    expected = pytest.approx(probabilities(tiny.ask(PHOTO, "看图", QUESTIONS)), abs=1e-5)
    with served(tiny, data_dir=tmp_path / "data") as (server, _), browser_of() as driver:
        driver.get(server.url)
        visitor = Visitor(driver)
        visitor.type("[data-takes=replace]", str(PHOTO))
        visitor.type("#task :is(input, textarea)", "看图")
        visitor.type("#questions textarea", QUESTIONS[0], Keys.ENTER, QUESTIONS[1])
        visitor.do("#tray img")
        visitor.click("#ask")
        assert visitor.bars() == expected
        driver.refresh()
        assert (visitor.bars(), visitor.read("#questions textarea", "value")) == (expected, ["\n".join(QUESTIONS)])
        visitor.click("[data-do=share]")
        driver.get(*visitor.read("#notice input", "value"))
        assert (visitor.bars(), visitor.read("#tray img", "alt")) == (expected, ["coffee.png"])
        visitor.sees("#link-title", "Ask your own")

        (tmp_path / "screen.png").write_bytes(driver.get_screenshot_as_png())
        seen = tiny.ask(tmp_path / "screen.png", "", ["It is a page"]).answers["q1"].noul
        holds, fails = ("yes", "no") if seen > 0.5 else ("no", "yes")
        tiny.check(driver, min=0.5001, timeout=10, **{holds: ["It is a page"]})
        with pytest.raises(AssertionError, match="It is a page"):
            tiny.check(driver, min=0.5001, **{fails: ["It is a page"]})

        driver.get(f"{server.url}?task=Compare&q=It+is+red")
        visitor.sees("#answers", "Your own work is set aside")
        visitor.type("[data-do=copyQuestions]", Keys.ENTER)
        assert visitor.read("#question-link input", "value") == [f"{server.url}?task=Compare&q=It+is+red&end=1"]
        for count, file in enumerate(files[:2]):
            visitor.type("[data-takes=add]", file)
            visitor.sees("#tray", f"{count}.png")
        visitor.type("#each input", Keys.SPACE)
        visitor.click("#ask")
        alone = [p for file in files[:2] for p in probabilities(tiny.ask(file, "Compare", ["It is red"]))]
        assert visitor.bars() == pytest.approx(alone, abs=1e-5)
        visitor.click("[data-do=share]")
        (link,) = visitor.read("#notice input", "value")
        driver.get(f"{link}).")
        visitor.click("[data-do=askYourOwn]")
        visitor.sees("#link-title", "Back to the link")
        driver.back()
        visitor.sees("#link-title", "Ask your own")
        driver.get(f"{link}&embed=1")
        assert visitor.bars() == pytest.approx(alone, abs=1e-5)

        driver.get(server.url)
        visitor.click("[role=tab][aria-controls=batch-tab]")
        for count, file in enumerate(files):
            visitor.type("#batch-files input[type=file]", file)
            visitor.sees("#batch-files", f"{count}.png")
        visitor.type("#batch-questions textarea", "It is red")
        visitor.click("#batch-run")
        visitor.sees("#batch-status", "3 / 3 · Finished")
        visitor.click("[data-do=label]")
        for checked, keys in ((0, ["1", Keys.ENTER]), (1, [Keys.ENTER]), (2, ["z"])):
            visitor.sees(".jl-labelling", f"{checked} of 3 checked")
            visitor.type(".jl-labelling", *keys)
        visitor.sees(".jl-labelling", "1 of 3 checked")
        driver.refresh()
        visitor.sees(".jl-scores", "Labels: 1. The plain model's accuracy on them: 0.000")
