"""Statements about long pages, with tiles and without.

python tools/long_pages.py HuggingFaceTB/SmolVLM-500M-Instruct
"""

import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

sys.path.insert(0, str(Path(__file__).parents[1]))

from engine import Engine

PHOTO = Path(__file__).parents[1] / "engine" / "page" / "pictures" / "coffee.jpg"
STATEMENTS = {
    "photo": "A photo of a cup of coffee is visible",
    "banner": "A red banner says that the payment failed",
    "never": "A dog is visible",
}
PAGES = [("photo", 0.15), ("banner", 0.25), ("photo", 0.55), ("banner", 0.6), ("photo", 0.88), ("banner", 0.93)]
WORDS = "order account delivery settings report team update service customer plan summary month review notes"


def long_page(thing: str, depth: float) -> Image.Image:
    page, chance = Image.new("RGB", (1280, 9198), "white"), random.Random(depth)
    draw = ImageDraw.Draw(page)
    for top in range(60, 9000, 420):
        draw.text((120, top), " ".join(chance.sample(WORDS.split(), 3)).capitalize(), "black", font_size=40)
        for line in range(4):
            draw.text((120, top + 80 + 40 * line), " ".join(chance.sample(WORDS.split(), 10)), "gray", font_size=22)
    top = int(depth * page.height)
    if thing == "photo":
        with Image.open(PHOTO) as photo:
            page.paste(photo.resize((720, 480)), (280, top))
    else:
        draw.rectangle((80, top, 1200, top + 160), (205, 30, 40))
        draw.text((380, top + 45), "Payment failed", "white", font_size=68)
    return page


def main(model: str) -> None:
    engine = Engine.load(model, max_image_tokens=128)
    for tiles in (True, False):
        right = []
        for thing, depth in PAGES:
            answers = engine.ask(long_page(thing, depth), "", STATEMENTS, tiles=tiles).to_dict()["answers"]
            right += [(answer["noul"] > 0.5) == (name == thing) for name, answer in answers.items()]
            print(thing, depth, {name: round(answer["noul"], 2) for name, answer in answers.items()}, flush=True)
        print(f"{'With' if tiles else 'Without'} tiles: {sum(right)} of {len(right)} right")


if __name__ == "__main__":
    main(sys.argv[1])
