"""A walk through the page in Chinese, on which nothing but names may be English."""

import re

from playwright.sync_api import expect

from engine.page.examples import EXAMPLES
from engine.render.language import CHINESE, translate
from tests.support.clips import clip
from tests.support.engines import noise
from tests.support.pages import choose, verdicts
from tests.support.pictures import document, saved
from tests.support.places import PHOTO
from tests.support.servers import served

# Of products, formats, keys, flags, metrics, models and our own files.
NAMES = """JevLens OneJev API Python curl Ctrl Enter tiny cpu float HTML CSV JSON jsonl PDF JPEG PNG WebP HEIC AVIF
GIF BMP TIFF RAW MOV WebM MKV AVI jpg phone checkout coffee chart batch timeline report file image video share host
Brier"""
# All that is on show or read aloud, but for code and prompts, which are not ours to translate.
WORDS = """() => [...document.querySelectorAll("body *")]
    .filter((one) => one.checkVisibility() && !one.closest("pre"))
    .flatMap((one) => [
        ...[...one.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data),
        ...["placeholder", "title", "aria-label", "alt"].map((name) => one.getAttribute(name)),
        one.matches("textarea, input[type=text]") ? one.value : "",
        one.matches("select") ? one.textContent : "",
    ])
    .join(" ")"""


def test_the_examples_the_errors_and_every_tab_have_no_english_but_names(tiny, visit, tmp_path):
    def look():
        found.update(re.findall("[a-z]{3,}", page.evaluate(WORDS).lower()))

    def file(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    def refused(said):
        expect(page.get_by_role("alert").filter(has_text=said).first).to_be_visible()
        look()

    def run(tab, questions, result, **boxes):
        page.locator(f"[role=tab][aria-controls={tab}-tab]").click()
        page.locator(f"#{tab}-run").click()
        refused("")
        for box, paths in boxes.items():
            page.locator(f"#{tab}-{box} input[type=file]").set_input_files(paths)
        if questions:
            page.locator(f"#{tab}-questions textarea").fill(questions)
        page.locator(f"#{tab}-run").click()
        expect(page.locator(f"#{tab}-status")).to_contain_text("完成")
        expect(page.locator(f"#{tab}-tab {result}").first).to_be_visible()
        look()

    found, video = set(), clip()
    damaged = [
        file("半张.jpg", PHOTO.read_bytes()[:3000]),
        file("半张.png", saved(noise(64, 64), "PNG")[:200]),
        file("半段.mp4", video[: len(video) // 2]),
        file("坏的.pdf", b"%PDF-1.7"),
        file("空的.png", b""),
        file("文字.png", "你好".encode()),
    ]
    with served(tiny, data_dir=tmp_path / "data") as (server, _):
        page = visit(server.url, locale="zh-CN")
        for example in EXAMPLES:
            page.get_by_role("button", name=translate(example.title, CHINESE)).click()
            expect(verdicts(page)).to_have_count(len(example.questions))
            look()
        for path in damaged:
            choose(page, path, button="选择")
            refused(path.name)
        choose(page, file("结果.json", b"{"), button="打开")
        refused("结果.json")
        choose(page, file("大.png", saved(noise(1500, 1000), "PNG")), document(tmp_path / "文件.pdf"), button="选择")
        expect(page.locator("#tray img")).to_have_count(2)
        for typed, said in (("", "问题"), ("哪个？[甲 | 乙", "右括号")):
            page.locator("#questions textarea").fill(typed)
            page.locator("#ask").click()
            refused(said)
        page.locator("#questions textarea").fill("有人\n哪个？（甲，乙）")
        page.locator("#ask").click()
        expect(page.locator("#answers")).to_contain_text("针对某个区域提问")
        page.locator("#each input").check()
        page.locator("#ask").click()
        expect(page.locator(".jl-compared")).to_be_visible()
        page.locator("[data-do=copyQuestions]").click()
        page.locator("[data-do=share]").click()
        link = page.locator("#notice input").input_value()
        for fold in page.locator("#columns .label-wrap").all():
            fold.click()
        expect(page.locator("#seen")).to_contain_text("图像预算")
        look()
        run("batch", "有人", ".jl-failures", files=[*damaged, PHOTO])
        page.locator("[data-do=label]").click()
        expect(page.locator(".jl-labelling img")).to_be_visible()
        look()
        run("timeline", "有人", "figure img", video=file("片段.mp4", video))
        labels = file("标注.csv", "file,有人\ncoffee.jpg,是\n半张.jpg,否".encode())
        run("evaluate", "", ".jl-metrics", labels=labels, files=[PHOTO, damaged[0]])
        for address, shown in ((link, ".jl-verdict"), (f"{link}&embed=1", ".jl-verdict"), (f"{link}0", ".jl-error")):
            page.goto(address)
            expect(page.locator(f"#answers {shown}").first).to_be_visible()
            look()
    assert " ".join(sorted(found - set(NAMES.lower().split()))) == ""
