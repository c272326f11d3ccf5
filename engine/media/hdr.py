"""High dynamic range, by ITU-R BT.2100, as an ordinary screen shows it."""

import re
from typing import NamedTuple

import numpy as np
from PIL import Image

PQ, HLG = 16, 18  # the codes of ITU-T H.273, as are the primaries'
WHITE_NITS, HLG_PEAK_NITS = 203, 1000
KNEE = 0.9  # of white. What is brighter is pressed into the rest of the range
TO_SRGB_PRIMARIES = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # BT.2020
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],  # Display P3
    1: np.eye(3),
}
# The codes as a PNG's chunk, an AVIF's box and a colour profile's tag hold them.
DECLARED = re.compile(rb"\0\0\0\x04cICP(.)(.)|colrnclx\0(.)\0(.)|cicp\0\0\0\0(.)(.)", re.DOTALL)
HEADER_BYTES = 2**16


class Coding(NamedTuple):
    primaries: int
    transfer: int

    @classmethod
    def of(cls, primaries: int, transfer: int) -> "Coding | None":
        return cls(primaries, transfer) if transfer in (PQ, HLG) else None


def coding_of(image: Image.Image, header: bytes) -> Coding | None:
    """None for a picture of ordinary range. `header` is the start of its file."""
    boxed = image.info.get("nclx_profile")
    if boxed:
        return Coding.of(boxed["color_primaries"], boxed["transfer_characteristics"])
    for data in (header if image.format in ("PNG", "AVIF") else b"", image.info.get("icc_profile") or b""):
        found = DECLARED.search(data)
        coding = found and Coding.of(*b"".join(filter(None, found.groups())))
        if coding:
            return coding
    return None


def tone_mapped(signal: np.ndarray, coding: Coding) -> Image.Image:
    """signal: (height, width, 3), in unsigned integers over their whole range."""
    top = np.iinfo(signal.dtype).max
    levels = np.linspace(0, 1, top + 1)
    if coding.transfer == PQ:
        light = (_pq_nits(levels) / WHITE_NITS).astype(np.float32)[signal]
    else:
        light = _hlg_scene(levels).astype(np.float32)[signal]
        luminance = light @ np.array([0.2627, 0.6780, 0.0593], np.float32)
        light *= HLG_PEAK_NITS / WHITE_NITS * luminance[..., None] ** 0.2
    matrix = np.array(TO_SRGB_PRIMARIES.get(coding.primaries, TO_SRGB_PRIMARIES[9]), np.float32)
    light = np.maximum(light @ matrix.T, 0)
    brightest = np.maximum(light.max(-1, keepdims=True), KNEE)  # scaling all three alike keeps the hue
    excess = brightest - KNEE
    light *= (KNEE + (1 - KNEE) * excess / (excess + 1 - KNEE)) / brightest
    srgb = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray((255 * srgb).round().astype(np.uint8))


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    power = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_scene(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
