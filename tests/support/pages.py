"""Using the page as a person does."""

from playwright.sync_api import expect

from .servers import until

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True}


def choose(page, *paths, button="Choose…"):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(paths)


def ask(page, *questions, task=None):
    if task is not None:
        page.get_by_label("Task").first.fill(task)
    page.get_by_label("Questions").first.fill("\n".join(questions))
    page.get_by_role("button", name="Ask", exact=True).click()


def clear_for_good(page):
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#answers")).to_contain_text("Clear again deletes it")
    with page.expect_response("**/forget"):
        page.get_by_role("button", name="Clear").click()
        expect(page.get_by_role("button", name="Undo")).to_have_count(0)


def verdicts(page):
    return page.locator("#answers .jl-verdict")


def bars(page):
    expect(page.get_by_role("meter").first).to_be_visible()
    return [float(bar.get_attribute("aria-valuenow")) for bar in page.get_by_role("meter").all()]


def log_in(page, password, user=""):
    page.get_by_label("username").fill(user)
    page.get_by_label("password").fill(password)
    page.get_by_role("button", name="Login").click()
    return page


def share(page):
    page.get_by_role("button", name="Share").click()
    return page.get_by_label("Link", exact=True).input_value()


def fill_tab(page, name, questions=(), **files):
    """Opens a job's tab, and returns it."""
    page.get_by_role("tab", name=name).click()
    for field, paths in files.items():
        page.locator(f"#{name.lower()}-{field} input[type=file]").set_input_files(paths)
        expect(page.locator(f"#{name.lower()}-{field} .file-preview")).to_be_visible()
    if questions:
        page.locator(f"#{name.lower()}-questions textarea").fill("\n".join(questions))
    return page.locator(f"#{name.lower()}-tab")


def drop(page, target, *paths):
    """As the system drops them, so that a folder is a folder."""
    page.locator(target).scroll_into_view_if_needed()
    box, protocol = page.locator(target).bounding_box(), page.context.new_cdp_session(page)
    dragged = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        protocol.send(
            "Input.dispatchDragEvent", {"type": step, "x": box["x"] + 20, "y": box["y"] + 20, "data": dragged}
        )


def swipe(page, target, start, end):
    """With a finger, between two places that are given as shares of the target's width and height."""
    target.scroll_into_view_if_needed()
    box, protocol = target.bounding_box(), page.context.new_cdp_session(page)
    for step in range(9):
        x, y = (first + (last - first) * step / 8 for first, last in zip(start, end, strict=True))
        points = [{"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}]
        protocol.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points}
        )
    page.wait_for_timeout(150)  # at rest, or the page would glide on
    protocol.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def waiting(page, condition):
    """Playwright handles the page's requests only while it is called."""
    until(lambda: page.wait_for_timeout(20) or condition())


def unfold(page, title):
    page.get_by_role("button", name=title).click()


def download(page, control, folder):
    with page.expect_download() as started:
        control.click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path
