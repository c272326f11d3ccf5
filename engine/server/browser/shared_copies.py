"""What a link or a saved file holds of a result's pictures: only the part that was asked about."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...media.decoded import Budget
from ...media.decoders import copies, decodes
from ...media.movie import Movie
from ...media.scrub import scrubbed
from ...media.sources import media_item
from ...media.video_copy import holds_more_than_it_shows
from ...protocol import InputError, Message, View
from ...store.drafts import draft_folder
from ..links import Links, cause_of
from .saved import SavedFile, SavedNote, SavedResult, read_saved
from .uploads import Upload, file_name

THE_LINK = Message("The link")
RECORD = "saved.json"


class Shared(NamedTuple):
    saved: SavedResult  # whose maps lie on these copies
    files: list[SavedFile]
    paths: list[Path]


@contextmanager
def shared_copies(saved: SavedResult, pictures: Sequence[Upload], budget: Budget) -> Iterator[Shared]:
    """Make a temporary copy of each picture. `budget` is the most that the model looks at in one."""
    counts = {max(2, budget.frames >> halved) for halved in range(budget.frames.bit_length())}  # as the page offers
    with draft_folder() as root:
        files, paths, boxes = [], [], {}
        for number, one in enumerate(pictures, 1):
            (root / str(number)).mkdir()
            copy = scrubbed(one.item, root / str(number) / file_name(one.name), counts, budget.pixels)
            notes = list(map(SavedNote.of, (*one.notes, *copy.notes)))
            files.append(SavedFile(name=copy.path.name, cut_from=one.region, notes=notes))
            paths.append(copy.path)
            boxes[number] = copy.box
        yield Shared(saved.with_result(saved.result.with_maps_within(boxes)), files, paths)


def read_link(links: Links, link_id: str) -> Shared:
    """Return a link as its readers may have it. No route may serve a link's files in any other way.

    Earlier releases stored the whole picture around a region, and the frames that a trimmed clip hides. Those bytes
    stay as they are, and a copy without them is made for the first reader."""
    text, paths = links.get(link_id)
    saved, files = read_saved(text, THE_LINK)
    excessive = [number for number, file in enumerate(files) if file.region or _is_video_that_hides(paths[number])]
    if not excessive:
        return Shared(saved, files, paths)
    folder = links.copies_of(link_id)
    try:
        if not folder.exists():
            _make_copies(Shared(saved, files, paths), excessive, folder)
        if not links.has(link_id):  # it was deleted meanwhile
            shutil.rmtree(folder, ignore_errors=True)
        saved, files = read_saved((folder / RECORD).read_text(encoding="utf-8"), THE_LINK)
    except OSError as error:
        raise InputError("The link cannot be read: {error}.", cause_of(error)) from error
    return Shared(saved, files, [folder / str(n) if n in excessive else path for n, path in enumerate(paths)])


@copies
def _make_copies(stored: Shared, numbers: Sequence[int], folder: Path) -> None:
    """Fill the folder, whole or not at all, with a copy of each of those files and the record that goes with them."""
    if folder.exists():  # another reader came first
        return
    folder.parent.mkdir(0o700, exist_ok=True)
    files, boxes = list(stored.files), {}
    with draft_folder(folder.parent) as draft:
        for number in numbers:
            file = files[number]
            upload = Upload(file.name, stored.paths[number], "", View.of(file.region))
            copy = scrubbed(upload.item, draft / "copy")
            copy.path.rename(draft / str(number))
            name = Path(file_name(file.name)).with_suffix(copy.path.suffix).name
            files[number] = SavedFile(name=name, cut_from=file.region, notes=file.notes)
            boxes[number + 1] = copy.box
        saved = stored.saved.with_result(stored.saved.result.with_maps_within(boxes))
        (draft / RECORD).write_text(saved.to_json(files, saved.shared_from), encoding="utf-8")
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():
                raise


@lru_cache(4096)
def _is_video_that_hides(path: Path) -> bool:
    with suppress(InputError):  # whoever uses the file reports that
        return media_item(path).kind == "video" and decodes(lambda: holds_more_than_it_shows(Movie.scan(path, "")))()
    return False
