"""Pictures for `bench` and `verify`, drawn on the spot."""

import random

from PIL import Image, ImageDraw

APPS = "Mail Maps Clock Notes Music Photos Camera Weather Files Books News Phone Wallet Health"


THINGS = ("red circle", "blue square")


def two_things(seed: int) -> tuple[Image.Image, dict[str, tuple[float, ...]]]:
    """The `THINGS` in two corners, and each one's box in fractions."""
    corners = random.Random(seed).sample([(0.1, 0.1), (0.65, 0.1), (0.1, 0.65), (0.65, 0.65)], 2)
    boxes = {thing: (x, y, x + 0.25, y + 0.25) for thing, (x, y) in zip(THINGS, corners, strict=True)}
    picture = Image.new("RGB", (384, 384), "white")
    ImageDraw.Draw(picture).ellipse([384 * edge for edge in boxes[THINGS[0]]], (210, 30, 30))
    ImageDraw.Draw(picture).rectangle([384 * edge for edge in boxes[THINGS[1]]], (30, 60, 210))
    return picture, dict(boxes)


def photo(width: int, height: int, seed: int = 0) -> Image.Image:
    """Patches of colour under fine grain, which make a JPEG about as large as a camera's."""
    chance = random.Random(seed)
    patches = Image.frombytes("RGB", (48, 36), chance.randbytes(48 * 36 * 3))
    grain = Image.frombytes("L", (width, height), chance.randbytes(width * height)).convert("RGB")
    return Image.blend(patches.resize((width, height), Image.Resampling.BICUBIC), grain, 0.06)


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
