"""Pictures for `bench` and `verify`, drawn on the spot."""

import random

from PIL import Image, ImageDraw

APPS = "Mail Maps Clock Notes Music Photos Camera Weather Files Books News Phone Wallet Health"


def home_screen(width: int, height: int, seed: int = 0) -> Image.Image:
    """Rows of coloured, labelled icons."""
    chance = random.Random(seed)
    screen = Image.new("RGB", (width, height), (236, 240, 246))
    draw = ImageDraw.Draw(screen)
    cell = max(16, min(width, height) // 3)
    for top in range(0, height - cell + 1, cell):
        for left in range(0, width - cell + 1, cell):
            colour = chance.randrange(220), chance.randrange(220), chance.randrange(220)
            draw.rounded_rectangle(
                (left + 0.2 * cell, top + 0.1 * cell, left + 0.8 * cell, top + 0.7 * cell), 9, colour
            )
            draw.text((left + 0.2 * cell, top + 0.75 * cell), chance.choice(APPS.split()), "black", font_size=cell // 6)
    return screen
