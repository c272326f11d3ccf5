"""Files of a photo library: pictures and videos of each kind that the cheap model takes for a dog, and their XMP."""

import io
import json
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine.media.decoded import Budget
from engine.media.reading import read_media

from .clips import clip
from .places import unavailable
from .searches import DOG, Judge, answered_by

SPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
}


def packet(flat=(), nested=(), digikam=(), attributes=""):
    lists = {
        ("dc:subject", "Bag"): flat,
        ("lr:hierarchicalSubject", "Bag"): nested,
        ("digiKam:TagsList", "Seq"): digikam,
    }
    content = "".join(
        f"<{name}><rdf:{kind}>{''.join(f'<rdf:li>{item}</rdf:li>' for item in items)}</rdf:{kind}></{name}>"
        for (name, kind), items in lists.items()
        if items
    )
    declared = " ".join(f'xmlns:{prefix}="{space}"' for prefix, space in SPACES.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" {declared} {attributes}>{content}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def dng(picture):
    """Uncompressed and linear."""
    pixels = ((np.asarray(picture) / 255) ** 2.2 * 65535).astype("<u2").tobytes()
    after = 8 + len(pixels)
    extra = struct.pack("<3H", 16, 16, 16) + b"Drawn camera\0\0"
    tags = [
        (254, 4, 1, 0), (256, 4, 1, picture.width), (257, 4, 1, picture.height), (258, 3, 3, after), (259, 3, 1, 1),
        (262, 3, 1, 34892), (273, 4, 1, 8), (277, 3, 1, 3), (278, 4, 1, picture.height), (279, 4, 1, len(pixels)),
        (284, 3, 1, 1), (50706, 1, 4, 0x0401), (50708, 2, 13, after + 6),
    ]  # fmt: skip
    table = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags) + bytes(4)
    return b"II*\0" + struct.pack("<I", after + len(extra)) + pixels + extra + table


def dog(path, number=0, **options):
    """Writes the kind of file that its ending names. Each number gives other content."""
    path, picture = Path(path), Image.new("RGB", (64, 48), (number % 8 * 16, number // 8 * 16, 220))
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = path.suffix.lower()
    if kind in (".mp4", ".mov"):
        path.write_bytes(clip(kind[1:], times=[0, 0.1], draw=lambda _: picture))
    elif kind == ".dng":
        path.write_bytes(dng(picture))
    else:
        picture.save(content := io.BytesIO(), Image.registered_extensions()[kind], **options)
        path.write_bytes(content.getvalue())
    return path


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        unavailable("exiftool is not installed")
    return subprocess.run(["exiftool", "-q", *arguments], capture_output=True, check=True).stdout


def tags_of(sidecar):
    return json.loads(exiftool("-json", "-n", sidecar))[0]


@pytest.fixture
def find_dogs(jevlens, monkeypatch, tmp_path):
    """The command, looking for dogs in the folder `photos`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JEVLENS_CACHE_DIR", str(tmp_path / "cache"))
    answered_by(Judge, monkeypatch)
    monkeypatch.setattr("tests.support.searches.read_picture", lambda item, _: read_media(item, Budget(64**2, 2)))

    def run(*flags, code=0, folder="photos"):
        done = jevlens("find", folder, "-q", DOG, *flags)
        assert done.code == code, done.err
        return done

    return run
