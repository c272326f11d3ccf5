"""The page in Chromium, against a real server with real weights."""

import base64
import json
import sys

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect

from engine import Engine
from engine.page.examples import EXAMPLES
from tests.support.clips import clip
from tests.support.engines import distance, probabilities
from tests.support.pages import ask, bars, choose, download, unfold, verdicts
from tests.support.places import PHOTO, ROOT
from tests.support.processes import run
from tests.support.servers import until

QUESTIONS = ["There is a spoon", "There is an elephant", "What is in the cup? [water | coffee | soup]"]
COLOUR = "What colour is the picture? [red | green | blue]"


@pytest.fixture
def colours(tmp_path):
    for colour in ("red", "blue"):
        Image.new("RGB", (64, 64), colour).save(tmp_path / f"{colour}.png")
    return tmp_path / "red.png", tmp_path / "blue.png"


def test_a_photo_gets_right_answers_and_the_same_through_every_door(page, smolvlm_folder, jevlens):
    choose(page, PHOTO)
    ask(page, *QUESTIONS, task="Sort the photo")
    expect(verdicts(page)).to_have_text(["yes", "no", "coffee"])
    for bar, probability in zip(page.get_by_role("meter").all(), bars(page), strict=True):
        assert bar.locator("i").bounding_box()["width"] / bar.bounding_box()["width"] == pytest.approx(
            probability, abs=0.01
        )

    python = Engine.load(smolvlm_folder, "cpu", "float32", 64).ask(PHOTO, "Sort the photo", QUESTIONS)
    command = ["ask", PHOTO, "-t", "Sort the photo", *(f"-q{q}" for q in QUESTIONS), "--model", smolvlm_folder]
    command += ["--device", "cpu", "--dtype", "float32", "--max-image-tokens", 64]
    assert distance(bars(page), probabilities(python)) < 1e-5
    assert distance(probabilities(json.loads(jevlens(*command, "--json").out)), probabilities(python)) < 1e-5

    unfold(page, "Exact prompt")
    expect(page.locator("#prompt pre")).to_have_count(3)
    first, *others = page.locator("#prompt pre").all_text_contents()
    prompts = [first, *(python.prompt.prefix + text for text in others)]
    assert prompts == [python.prompt.prefix + text for text in python.prompt.questions.values()]
    assert jevlens(*command, "--show-prompt").out == "\n".join(prompts)
    unfold(page, "Result as JSON")
    expect(page.locator("#json")).to_contain_text('"choice": "coffee"')
    expect(page.locator(".jl-result .jl-summary")).to_contain_text('"coffee.jpg" scaled down')
    expect(page.locator("#answers .jl-warning")).to_have_count(0)


def test_ctrl_enter_asks_and_the_quiet_line_says_what_was_reused(page, colours):
    choose(page, colours[0])
    ask(page, COLOUR, task="Reuse")
    expect(verdicts(page)).to_have_text(["red"])
    page.get_by_label("Questions").first.fill(f"{COLOUR}\nIt is blue")
    page.keyboard.press("Control+Enter")
    expect(verdicts(page)).to_have_count(2)
    expect(page.locator(".jl-result .jl-summary")).to_contain_text("cpu, float32")
    expect(page.locator(".jl-result .jl-summary")).to_contain_text("reused 1 picture, the task, 1 answer")


def test_a_bad_line_is_selected_and_the_text_is_kept(page):
    ask(page, "Fine", "", "Which? [a | b", "Also fine")
    expect(page.get_by_role("alert")).to_contain_text("Line 3")
    box = page.get_by_label("Questions").first
    expect(box).to_have_value("Fine\n\nWhich? [a | b\nAlso fine")
    expect(box).to_be_focused()
    assert box.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)") == "Which? [a | b"


@pytest.mark.parametrize("gesture", ["paste", "drop"])
def test_a_pasted_or_dropped_picture_replaces_the_last(page, colours, gesture):
    choose(page, colours[0])
    expect(page.get_by_alt_text("red.png")).to_be_visible()
    page.evaluate(
        """([gesture, data]) => {
            const carried = new DataTransfer();
            carried.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "new.png"));
            document.body.dispatchEvent(gesture === "paste"
                ? new ClipboardEvent(gesture, { clipboardData: carried, bubbles: true })
                : new DragEvent(gesture, { dataTransfer: carried, bubbles: true }));
        }""",
        [gesture, base64.b64encode(colours[1].read_bytes()).decode()],
    )
    ask(page, COLOUR)
    expect(verdicts(page)).to_have_text(["blue"])


def test_asking_during_an_upload_waits_for_the_picture(page, colours):
    held = []
    page.route(lambda url: url.partition("?")[0].endswith("/upload"), lambda route: held.append(route))
    choose(page, colours[1])
    ask(page, COLOUR)
    page.wait_for_timeout(500)
    held[0].continue_()
    expect(verdicts(page)).to_have_text(["blue"])


def test_the_camera_takes_a_picture(page):
    page.get_by_role("button", name="Camera").click()
    page.get_by_text("Click to Access Webcam").click()
    page.get_by_label("capture photo").click()
    expect(page.locator("#tray img")).to_be_visible()
    ask(page, COLOUR)
    expect(verdicts(page)).to_have_text(["green"])  # Chromium's pretend camera films a green screen


def test_a_file_that_is_no_picture_is_named_and_the_picture_stays(page, colours):
    choose(page, colours[0])
    expect(page.get_by_alt_text("red.png")).to_be_visible()
    choose(page, ROOT / "LICENSE")
    expect(page.get_by_role("alert")).to_contain_text("LICENSE")
    expect(page.get_by_alt_text("red.png")).to_be_visible()


def test_pictures_can_be_added_and_removed(page, colours):
    choose(page, colours[0])
    expect(page.locator("#tray img")).to_have_count(1)
    choose(page, colours[1], button="Add another…")
    expect(page.locator("#tray img")).to_have_count(2)
    page.get_by_label("Remove red.png").click()
    expect(page.locator("#tray img")).to_have_count(1)
    ask(page, COLOUR)
    expect(verdicts(page)).to_have_text(["blue"])


def test_the_state_editor_replaces_the_task(page, colours):
    choose(page, colours[0])
    expect(page.locator("#tray img")).to_have_count(1)
    page.get_by_label("Task").first.fill("Old task")
    unfold(page, "State editor")
    page.get_by_role("button", name="Start from").click()
    editor = page.locator("#state textarea")
    expect(editor).to_have_value('{\n  "task": "Old task",\n  "screen": "<image:1>"\n}')
    editor.fill('{"order": 77, "screen": "<image:1>"')
    ask(page, COLOUR)
    expect(page.get_by_role("alert")).to_contain_text("The state is not valid JSON")
    editor.fill('{"order": 77, "note": "Old tasks", "screen": "<image:1>"}')
    ask(page, COLOUR)
    expect(page.locator("#answers")).to_contain_text("the task was not used")
    unfold(page, "Exact prompt")
    expect(page.locator("#prompt pre")).to_contain_text("order: 77")


def test_typed_text_stays_text(page):
    typed = '<img src=x onerror="document.title=1"> ${1+1} {{value}} `x` @children'
    ask(page, typed, 'Which? [<b>"a"</b> | b]')
    expect(page.locator(".jl-question").first).to_have_text(typed)
    expect(page.get_by_role("meter", name='<b>"a"</b>')).to_be_visible()
    assert page.title() == "JevLens"


def test_every_example_answers_in_one_click_and_fits_a_phone(visit, server):
    page = visit(server.url, viewport={"width": 360, "height": 740}, color_scheme="dark")
    for example in EXAMPLES:
        page.get_by_role("button", name=example.title).click()
        expect(verdicts(page)).to_have_count(len(example.questions))
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_server_is_on_loopback_and_sends_no_analytics(page, server):
    assert server.url.startswith("http://127.0.0.1:")
    assert page.evaluate("window.gradio_config.analytics_enabled") is False


def test_the_picture_and_the_task_are_read_before_ask_is_pressed(page, server, tmp_path):
    def prefixes():
        page.wait_for_timeout(50)
        return httpx.get(f"{server.url}/health").json()["caches"]["prefixes"]["bytes"]

    before = prefixes()
    Image.new("RGB", (64, 64), "green").save(tmp_path / "unseen.png")
    choose(page, tmp_path / "unseen.png")
    expect(page.locator("#tray img")).to_be_visible()
    page.get_by_label("Task").first.fill("Typed first")
    with page.expect_response(lambda response: "past_task=true" in response.url):
        page.get_by_label("Questions").first.focus()
    until(lambda: prefixes() != before)  # the visitor types; an Ask that came sooner would join the work under way
    ask(page, COLOUR)
    expect(page.locator(".jl-result .jl-summary")).to_contain_text("reused 1 picture, the task")


def test_several_files_are_previewed_as_the_model_sees_them(page, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (120, 60), "red").save(tmp_path / "iphone.HEIC", exif=exif.tobytes())
    Image.new("RGBA", (50, 40)).save(tmp_path / "clear.png")
    choose(page, tmp_path / "iphone.HEIC", tmp_path / "clear.png")
    expect(page.locator("#tray img")).to_have_count(2)
    shown = """async (image) => {
        await image.decode();
        const canvas = new OffscreenCanvas(1, 1).getContext("2d");
        canvas.drawImage(image, 0, 0);
        return [image.naturalWidth, image.naturalHeight, ...canvas.getImageData(0, 0, 1, 1).data.map((v) => v > 127)];
    }"""
    assert [image.evaluate(shown) for image in page.locator("#tray img").all()] == [
        [60, 120, 1, 0, 0, 1],
        [50, 40, 1, 1, 1, 1],
    ]
    ask(page, "1. Is <image:2> blank?", task="Compare <image:2> and <image:3>")
    expect(page.locator(".jl-question")).to_have_text("Is <image:2> blank?")
    unfold(page, "Exact prompt")
    expect(page.locator("#prompt pre")).to_contain_text("User:<image><image>Compare <image:2> and <image:3>")


def test_a_video_is_answered(page, tmp_path):
    (tmp_path / "screen.webm").write_bytes(clip("webm", "libvpx", [0, 0.5], piped=True))
    choose(page, tmp_path / "screen.webm")
    ask(page, COLOUR)
    expect(page.locator("#tray figcaption")).to_have_text("1 · screen.webm (video)")
    expect(verdicts(page)).to_have_text(["green"])


def test_an_upload_over_the_limit_is_refused_and_the_page_still_works(page, tmp_path):
    with (tmp_path / "huge.mp4").open("wb") as file:
        file.truncate(501 * 2**20)
    choose(page, tmp_path / "huge.mp4")
    expect(page.get_by_role("alert")).to_contain_text("huge.mp4")
    expect(page.get_by_role("alert")).to_contain_text("500 MB")
    ask(page, "Fine")
    expect(page.locator("#answers .jl-warning")).to_contain_text("nothing was looked at")
    choose(page, PHOTO)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_copied_commands_run_and_give_the_pages_answers_whatever_was_typed(page, tmp_path):
    picture = tmp_path / "it's a;b, (1).png"
    Image.new("RGB", (64, 64), "red").save(picture)
    twin = tmp_path / "other" / picture.name
    twin.parent.mkdir()
    Image.new("RGB", (64, 64), "blue").save(twin)
    choose(page, picture, twin)
    saved = download(page, page.locator("#tray a").nth(1), tmp_path)
    assert (saved.name, saved.read_bytes()) == ("it's a;b, (1) (2).png", twin.read_bytes())
    page.get_by_label("other orders").check()
    ask(page, COLOUR, 'It\'s "<image:1>"; $(touch ran) `touch ran` \\ {x} 微信', task="@a ;type=x <image:2> '''")
    expect(page.locator(".jl-remark").first).to_contain_text("between orders")
    unfold(page, "As curl and Python")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for name, program in (("curl", "bash"), ("python", sys.executable)):
        expect(page.locator(f"#{name}")).to_contain_text("debias=4" if name == "curl" else "urllib")
        page.locator(f"#{name}").get_by_label("Copy").click()
        expect(page.locator(f"#{name} button")).to_have_text("Copied")
        done = run("-c", page.evaluate("navigator.clipboard.readText()"), program=[program], cwd=tmp_path)
        assert distance(probabilities(json.loads(done.stdout)), bars(page)) < 1e-5
    assert set(tmp_path.iterdir()) == {picture, twin.parent, saved}
