"""What an agent's `media` names: files, pages and folders under the media root, and pictures that are given inline."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..media.folders import media_in
from ..media.reading import with_pages
from ..media.sources import is_media, media_item
from ..protocol import InputError, MediaItem, Message, Pages, View, limits, quote
from ..protocol.attachments import as_on_disk, from_base64
from ..protocol.pasted import is_pasted
from ..protocol.views import split_page, with_page
from ..server.media_access import file_under

MOST_FILES = 200  # in one call, whose answers an agent must read
IN_CLOUD = Message("It is only in the cloud. Download it first.")


@dataclass(frozen=True)
class Root:
    path: Path  # with its links resolved

    def folder(self, reference: str) -> Path | None:
        with suppress(OSError, ValueError, RuntimeError):
            path = as_on_disk(self.path / reference).resolve()
            if path.is_relative_to(self.path) and path.is_dir():
                return path
        return None

    def holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.path)

    def name_of(self, path: str | Path, page: int | None = None) -> str:
        return with_page(Path(path).relative_to(self.path).as_posix(), page).encode(errors="backslashreplace").decode()

    def item(self, reference: str, view: View, number: int = 1) -> MediaItem:
        if _is_inline(reference):
            name = Message("picture {number}", number)
            return media_item(from_base64(reference.strip(), name), name, view)
        file, page = split_page(reference)
        item = media_item(file_under(self.path, file), view=replace(view, page=page))
        return replace(item, name=quote(reference))

    def together(self, media: Sequence[str], view: View) -> list[MediaItem]:
        limits.check_media_count(len(media))
        return [self.item(reference, view, number) for number, reference in enumerate(media, 1)]

    def are_many(self, media: Sequence[str], pages: str | None) -> bool:
        """Whether each is to be asked about on its own."""
        return pages is not None or any(not _is_inline(one) and self.folder(one) for one in media)

    def one_by_one(
        self, media: Sequence[str], view: View, pages: str | None, skip: int
    ) -> list[tuple[str, MediaItem | InputError]]:
        """Return each file or page after the first `skip`, by name. A folder's unreadable file comes as its error."""
        chosen = None if pages is None else Pages.parse(pages)
        found: list[tuple[str, MediaItem | InputError]] = []
        for number, reference in enumerate(media, 1):
            folder = None if _is_inline(reference) else self.folder(reference)
            in_cloud: list[Path] = []
            files = media_in(str(folder), None, self._is_own_media, in_cloud) if folder else []
            found += [(self.name_of(path), InputError(IN_CLOUD)) for path in in_cloud]
            if folder and not (files or in_cloud):
                raise InputError("There are no pictures or videos in {folder}.", quote(reference, 200))
            for one in map(self.name_of, files) if folder else [reference]:
                name = f"picture {number}" if _is_inline(one) else split_page(one)[0]
                try:
                    items = with_pages(self.item(one, view, number), chosen)
                    found += [(with_page(name, item.view.page), item) for item in items]
                except InputError as error:
                    if not folder:
                        raise
                    found.append((name, error))
                advice = Message("Use find, or name fewer.")
                limits.check_count(len(found), MOST_FILES, Message("The call"), Message("or more files"), advice)
        if skip >= len(found):
            raise InputError("skip={skip} leaves none of the {count} files.", skip, len(found))
        return found[skip:]

    def to_search(self, reference: str) -> str:
        file, page = split_page(reference)
        return str(self.folder(reference) or with_page(str(file_under(self.path, file)), page))

    def _is_own_media(self, path: Path) -> bool:
        return self.holds(path) and is_media(path)


def _is_inline(reference: str) -> bool:
    return reference.lstrip().startswith("data:") or is_pasted(reference)
