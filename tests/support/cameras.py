"""A fixed camera's view with its noise, dusk and clock; and a model that costs nothing and looks for red."""

import hashlib
import json
import ssl
import subprocess
import time
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageDraw

from engine.jobs.timeline.run import timeline
from engine.media.images import read_picture
from engine.protocol import Answer, Result

from .loopback import Quiet, listening
from .tables import DETAILS, ByContent

DOOR = "The door is open"
WITHOUT_A_MODEL = """
from tests.support.cameras import SeesRed
import engine.cli, engine.cli.options
engine.cli.options.load_quickly = lambda settings: SeesRed()
engine.cli.main()
"""
RED, GREEN = (200, 40, 40), (40, 122, 40)  # equally bright


class Yard:
    """`events` are spans of seconds in which a red thing is there."""

    def __init__(self, *events, size=(320, 180), thing=(150, 100, 12), noise=4, dusk=0.0, clock=True):
        self.events, self.thing, self.dusk, self.clock = events, thing, dusk, clock
        chance = np.random.default_rng(0)
        patches = chance.integers(70, 180, (9, 16, 1), np.uint8).repeat(3, 2)
        self.ground = Image.fromarray(patches).resize(size, Image.Resampling.BICUBIC)
        self.grains = chance.normal(0, noise, (7, size[1], size[0], 1)).astype(np.float32)
        self.order = chance.integers(1, 7, 10_000).cumsum() % 7

    def __call__(self, second):
        picture, (x, y, side) = self.ground.copy(), self.thing
        if any(start <= second < end for start, end in self.events):
            picture.paste(RED, (x, y, x + side, y + side))
        levels = (
            np.asarray(picture) * np.float32(1 - self.dusk * second) + self.grains[self.order[int(second) % 10_000]]
        )
        picture = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
        if self.clock:
            text = f"2026-01-02 18:{int(second) // 60 % 60:02}:{int(second) % 60:02}"
            ImageDraw.Draw(picture).text((6, 4), text, "white", font_size=picture.height // 18)
        return picture


class SeesRed(ByContent):
    def decide(self, request):
        (item,) = request.items.values()
        red, green, _ = np.asarray(read_picture(item, None).frames[0], int).transpose(2, 0, 1)
        self.asked.append(item)
        logits = [[3 if (red - green).max() > 40 else -3, 0]]
        answers = {name: Answer.from_logits(question, logits, 1) for name, question in request.questions.items()}
        return Result(model="m", answers=answers, usage=dict(input_tokens=0, output_tokens=0), jevlens=DETAILS)


def moments_of(plan, model):
    return timeline(model, plan, uses_cache=False).run().view.moments


def self_signed(folder, name="camera"):
    """Writes certificate.pem and key.pem, for another name than the address. Returns the fingerprint."""
    files = "-keyout", folder / "key.pem", "-out", folder / "certificate.pem"
    kind = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"
    subprocess.run(["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}", *kind, *files], check=True)
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert((folder / "certificate.pem").read_text())).hexdigest()


@contextmanager
def receiver(delay=0):
    """Yields its Apprise address, what it has taken, and a list whose first item is the status that it answers."""
    taken, status = [], [200]

    class Handler(Quiet):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if status[0] == 200:
                taken.append(body)
            status.append(status[0])
            time.sleep(delay)
            self.send_json({}, status[-1])

    with listening(Handler) as host:
        yield f"json://me:secret@{host}/", taken, status
