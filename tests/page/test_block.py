"""`ask_block` inside someone else's Gradio app."""

import sys

import gradio as gr
import pytest
from PIL import Image
from playwright.sync_api import expect

from engine import ask_block, connect
from tests.support.engines import noise
from tests.support.loopback import free_port
from tests.support.pages import ask, bars, choose, waiting
from tests.support.places import PHOTO, ROOT
from tests.support.processes import run
from tests.support.servers import served

QUESTIONS = ["It is <b>red</b>", "哪个？[甲 | 乙]"]


def awkward_pictures(folder):
    transparent = noise(96, 64).convert("RGBA")
    transparent.paste((0, 0, 0, 0), (0, 0, 60, 64))
    transparent.save(folder / "clear.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    noise(160, 64, 1).save(folder / "turned.jpg", exif=exif)
    return [folder / "clear.png", folder / "turned.jpg"]


@pytest.mark.parametrize("door", ["engine", "client"])
def test_it_answers_in_another_apps_tab_as_the_page_does(tiny, visit, tmp_path, monkeypatch, door):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    with served(tiny, data_dir=tmp_path / "data") as (server, _):
        with gr.Blocks(analytics_enabled=False) as app:
            with gr.Tab("Home"):
                gr.Markdown("Ours")
            with gr.Tab("Lens"):
                ask_block(tiny if door == "engine" else connect(server.url), "Look", QUESTIONS)
        plain_fonts = gr.themes.Base(font=[gr.themes.Font("sans-serif")], font_mono=[gr.themes.Font("monospace")])
        app.launch(server_port=free_port(), prevent_thread_lock=True, quiet=True, ssr_mode=False, theme=plain_fonts)
        try:
            ours, theirs = visit(server.url), visit("about:blank")
            theirs.context.route("https://**", lambda route: route.abort())
            theirs.goto(app.local_url)
            theirs.get_by_role("tab", name="Lens").click()
            theirs.get_by_role("button", name="Ask").click()
            expect(theirs.get_by_role("alert")).to_have_text("Add a picture first.")
            for picture in awkward_pictures(tmp_path):
                theirs.locator("input[type=file]").set_input_files(picture)
                expect(theirs.locator(f"img[src$='{picture.name}']")).to_be_visible()
                expect(theirs.locator(".jl-error, .jl-result")).to_have_count(0)
                theirs.get_by_role("button", name="Ask").click()
                choose(ours, picture)
                ask(ours, *QUESTIONS, task="Look")
                expect(ours.locator(".jl-about")).to_contain_text(picture.name)
                assert bars(theirs) == pytest.approx(bars(ours), abs=1e-5)
                expect(theirs.locator(".jl-question").first).to_have_text(QUESTIONS[0])
                theirs.get_by_role("button", name="Remove Image").click()
                expect(theirs.get_by_role("meter")).to_have_count(0)
            theirs.locator("input[type=file]").set_input_files(picture)
            expect(theirs.locator(f"img[src$='{picture.name}']")).to_be_visible()
            held = []
            theirs.route("**/queue/join*", lambda route: held.append(route), times=1)
            theirs.get_by_role("button", name="Ask").click()
            waiting(theirs, lambda: held)
            theirs.get_by_label("Questions").fill("Typed while the request was on its way")
            theirs.wait_for_timeout(300)
            with theirs.expect_response(
                lambda reply: "queue/join" in reply.url and "on its way" in reply.request.post_data
            ):
                held[0].continue_()
            expect(theirs.get_by_role("meter")).to_have_count(0)
        finally:
            app.close(verbose=False)


def test_the_html_of_a_result_has_its_style_and_no_script(tiny):
    html = tiny.ask(PHOTO, ["<script>alert(1)</script>"]).to_html()
    assert ("<style>" in html, 'role="meter"' in html, "<script" in html) == (True, True, False)


def test_the_example_app_is_ten_lines_and_builds(tiny_folder, tmp_path):
    example = ROOT / "examples" / "app.py"
    assert len(example.read_text().splitlines()) <= 10
    program = f"""
import runpy, sys, gradio, engine
sys.modules["jevlens"], load = engine, engine.Engine.load
engine.Engine.load = lambda: load({str(tiny_folder)!r}, "cpu")
gradio.Blocks.launch = lambda app: print(*[one["type"] for one in app.get_config_file()["components"]])
runpy.run_path({str(example)!r})
"""
    done = run(program=[sys.executable, "-c", program], cwd=ROOT)
    assert {"tabitem", "image", "textbox", "button", "html"} <= set(done.stdout.split()), done.stderr
