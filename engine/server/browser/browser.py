"""One browser's view of the server: its uploads and results, and those of any link that it has opened."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...media.pictures import names_apart
from ...protocol import InputError, Message, PromptText, Result, limits, message_of, quote
from ...protocol.views import parse_region
from ...render.html import render
from ...store.packing import pack_result, unpack_result
from ..links import Links
from ..service import Payer, Service
from .form import Form, UploadRef
from .records import write_record
from .saved import SavedResult
from .shared_copies import read_link
from .storage import BrowserFolder, Storage, id_of
from .uploads import Gone, Upload, find_upload, incoming

# A link's result and pictures are read where they lie, so that deleting it leaves no copy with its readers.
OF_A_LINK = re.compile(r"link-(\w+)(?:-(\d+))?")


@dataclass(frozen=True)
class Browser:
    service: Service
    storage: Storage
    links: Links
    own: BrowserFolder
    language: str
    payer: Payer

    def render(self, macro: str, *arguments: Any) -> str:
        return render(macro, self.language, *arguments)

    def model(self) -> str:
        """Return a key that differs when the same inputs would get other answers."""
        return id_of(self.service.model.identity(), self.service.options.debias)

    def look_up(self, files: Sequence[UploadRef], budget: int | None = None) -> list[Upload | Gone]:
        """Return each file's upload, or that it is gone.

        A file may be there twice, for two of its regions or pages, and then keeps its name. The image `budget` decides
        which frames of a video the model sees, and so which of them a preview may show.
        """
        found = {file.id: self._look_up(file) for file in files}
        there = [one for one in found.values() if isinstance(one, Upload)]
        names = names_apart([one.name for one in there])
        frames = self.service.model.abilities.largest_input.within(budget).frames
        named = {one.id: replace(one, name=name, frames_seen=frames) for one, name in zip(there, names, strict=True)}
        return [replace(named[file.id], view=file.view) if file.id in named else found[file.id] for file in files]

    def uploads(self, files: Sequence[UploadRef], budget: int | None = None) -> list[Upload]:
        """Return the uploads, or raise an error for the first that is gone."""
        found: list[Any] = self.look_up(files, budget)
        for one in found:
            if isinstance(one, Gone):
                raise InputError(one.cause)
        return found

    def pictures(self, form: Form) -> list[Upload]:
        limits.check_media_count(len(form.pictures))
        return self.uploads(form.pictures, form.budget)

    def keep(self, saved: SavedResult, result_id: str | None = None) -> str:
        """Store a result, and return its id."""
        result, *others = map(_packed, saved.results)
        form = saved.form.model_dump()
        result_id = result_id or id_of(form, saved.model or [result, *others])
        self.storage.reserve(self.own, len(str([form, result, others])))
        write_record(self.own.folder("results", result_id), form=form, model=saved.model, result=result, others=others)
        return result_id

    def result(self, result_id: str) -> SavedResult:
        link = OF_A_LINK.fullmatch(result_id)
        if link:
            saved, files, _ = read_link(self.links, link[1])
            saved.form.pictures = [file.as_upload(f"{result_id}-{n}", file.name) for n, file in enumerate(files)]
            return saved
        record = self.own.use("results", result_id)
        if record is None:
            raise InputError("The last answers are no longer on the server. Press Ask to get them again.")
        results = tuple(map(_unpacked, [record["result"], *record.get("others", ())]))
        return SavedResult(Form(**record["form"]), results, record["model"])

    def keep_linked(self, files: Sequence[UploadRef]) -> None:
        """Make a link's pictures this browser's own, so that deleting the link does not end its work on them."""
        for file in files[: limits.MEDIA_ITEMS]:
            linked = None if find_upload(self.own, file.id) else self._look_up(file)
            if isinstance(linked, Upload):
                with (
                    suppress(InputError, OSError),  # with no room for it, the link's own still serves
                    incoming(self.storage, self.own, linked.name) as arriving,
                    linked.path.open("rb") as source,
                ):
                    shutil.copyfileobj(source, arriving)
                    arriving.finish(linked.notes, linked.cut_from, file.id)

    def _look_up(self, file: UploadRef) -> Upload | Gone:
        if own := find_upload(self.own, file.id):
            return own
        link = OF_A_LINK.fullmatch(file.id)
        if link and link[2]:
            try:
                _, files, paths = read_link(self.links, link[1])
                stored, path = files[int(link[2])], paths[int(link[2])]
                return Upload(file.name, path, file.id, notes=stored.messages(), cut_from=parse_region(stored.cut_from))
            except (InputError, IndexError) as error:
                cause = Message("{name} came with a link. {cause}", quote(file.name), message_of(error))
                return Gone(file.id, file.name, cause)
        cause = Message("{name} is no longer on the server. Add it again, or remove it.", quote(file.name))
        return Gone(file.id, file.name, cause)


def _packed(result: Result) -> dict[str, Any]:
    return pack_result(result) | {"prompt": asdict(result.prompt), "prefix_tokens": result.prefix_tokens}


def _unpacked(packed: dict[str, Any]) -> Result:
    return unpack_result(packed | {"prompt": PromptText(**packed["prompt"])})
