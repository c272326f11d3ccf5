"""A small picture of any media item, as the model sees it."""

from PIL import Image

from ..protocol.attachments import MediaItem
from .decoded import Budget
from .reading import read_media


def preview(item: MediaItem, side: int) -> Image.Image:
    """About `side` pixels across. A video shows as a few of its frames from start to end."""
    frames = read_media(item, Budget(pixels=side**2 // 4, frames=4)).frames
    width, height = frames[0].size
    columns = len(frames) if height > width else min(len(frames), 2)
    gap = max(width, height) // 40
    sheet = Image.new("RGB", (columns * (width + gap) - gap, -(-len(frames) // columns) * (height + gap) - gap))
    for i, frame in enumerate(frames):
        sheet.paste(frame, (i % columns * (width + gap), i // columns * (height + gap)))
    return sheet
