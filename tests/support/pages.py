"""Using the page as a person does."""

from playwright.sync_api import expect


def choose(page, *paths, button="Choose…"):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(paths)


def ask(page, *questions, task=None):
    if task is not None:
        page.get_by_label("Task").first.fill(task)
    page.get_by_label("Questions").first.fill("\n".join(questions))
    page.get_by_role("button", name="Ask", exact=True).click()


def verdicts(page):
    return page.locator("#answers .jl-verdict")


def bars(page):
    expect(page.get_by_role("meter").first).to_be_visible()
    return [float(bar.get_attribute("aria-valuenow")) for bar in page.get_by_role("meter").all()]


def unfold(page, title):
    page.get_by_role("button", name=title).click()


def download(page, control, folder):
    with page.expect_download() as started:
        control.click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path
