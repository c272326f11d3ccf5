"""Add two columns to a DataFrame of product photos and titles, label some rows, and teach the model from those.

    pip install pandas
    python add_columns.py

Stop it with Ctrl+C and run it again: it goes on where it stopped. JEVLENS_SERVER names a running server to use, and
JEVLENS_MODEL another model to load.
"""

import os
import random
from pathlib import Path

import pandas as pd
from jevlens import Engine, connect
from PIL import Image, ImageDraw

COLOURS = ["red", "green", "blue", "orange"]


def draw_catalogue(count=40):
    """Stands in for your own DataFrame. Every fifth title is wrong, and the second-hand goods lie on a dark floor."""
    chance, rows = random.Random(0), []
    Path("photos").mkdir(exist_ok=True)
    for number in range(count):
        colour, shape, is_used = chance.choice(COLOURS), chance.choice(["ball", "box"]), number % 2 == 1
        photo = Image.new("RGB", (128, 128), "saddlebrown" if is_used else "white")
        left, top, side = chance.randrange(8, 40), chance.randrange(8, 40), chance.randrange(40, 80)
        draw = ImageDraw.Draw(photo)
        (draw.ellipse if shape == "ball" else draw.rectangle)((left, top, left + side, top + side), colour)
        photo.save(path := f"photos/{number:02}.png")
        title = "a bicycle" if number % 5 == 0 else f"a {colour} {shape}"
        rows.append({"photo": path, "title": title, "known_as_used": is_used})
    return pd.DataFrame(rows)


products = draw_catalogue()
server = os.environ.get("JEVLENS_SERVER")
lens = connect(server) if server else Engine.load(os.environ.get("JEVLENS_MODEL", "auto"))

questions = {"fits_title": "The photo shows {title}", "used": "The product is second-hand"}
table = lens.table(products, questions, image="photo", store="products.jevlens")
print(f"The model was asked about {table.asked} of {len(table)} rows.")

# The model cannot know what second-hand looks like in this shop, so tell it for some rows.
for row in range(24):
    table.label(row, "used", products["known_as_used"].iloc[row])
print(table.teach()["used"]["verdict"])

answered = table.to_pandas()
answered.to_csv("products.csv", index=False)
print(answered.tail(8).to_string())
