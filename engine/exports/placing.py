"""A search's copies, links and keywords. Each export first takes back those of ours that a label has overruled."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from ..jobs.conditions import Condition
from ..jobs.findings import Findings
from ..media.pictures import Picture, read_facts
from ..protocol import InputError, Message, message_of, quote
from ..protocol.files import writing_to
from ..store import machine, placed
from ..store.database import Database, key_of
from ..store.placed import Claim
from ..store.store import open_users_work
from .copies import Destination, are_same, sidecar_beside
from .matches import ExportTally, as_judged, files_of, path_of, with_digest
from .sidecars import Sidecars


@contextmanager
def placing(found: Findings, wanted: Sequence[Condition], data_folder: Path | None = None) -> Iterator["Placing"]:
    """Yield an exporter that keeps its record in the user's data folder."""
    try:
        record = open_users_work(machine.data_folder(data_folder))
    except InputError as error:
        ExportTally().warn(Message("{error} So a later label cannot take this export back.", message_of(error)))
        record = Database()
    with closing(record):
        placed.make_tables(record)
        wordings = sorted((str(one.question).casefold().split(), one.is_not, one.option or "") for one in wanted)
        yield Placing(found, key_of(wordings), record)


class Placing:
    def __init__(self, found: Findings, search: int, record: Database) -> None:
        self._found = found
        self._search = search
        self._record = record
        self._files = list(map(with_digest, files_of(found.matches)))
        self._by_label = {match.picture.path for match in found.matches if match.is_by_label}
        self._copies: list[Path] = []  # and links, of this export

    def place(self, folder: Path, as_links: bool) -> ExportTally:
        """Copy or link the matches. Identical files are placed once, from the one whose sidecars say most."""
        tally, sidecars = ExportTally(), Sidecars()
        place = key_of("links" if as_links else "copies", str(folder.resolve()))
        for claim in self._overruled_claims(place):
            self._remove(claim, tally)
        claimed = {claim.path for claim in placed.read_claims(self._record, place)}
        destination = Destination(folder, as_links)
        self._name_strangers(destination, claimed, tally)

        identical: dict[str | None, list[Picture]] = defaultdict(list)
        for picture in self._files:
            identical[picture.digest or picture.path].append(picture)
        claims = []
        fingerprints: dict[Path, str | None] = {}
        try:
            for files in identical.values():
                with tally.counting(files[0].path), writing_to(folder):
                    judged = [one for one in files if one.is_unchanged()] or files
                    picture = max(
                        judged, key=lambda one: sum(path.stat().st_size for path in sidecars.of(path_of(one)))
                    )
                    file = as_judged(picture)
                    copy = destination.place(file, picture.digest, sidecars.of(file))
                    self._copies.append(copy)
                    if copy in destination.created or _whole(copy) in claimed:
                        claims.append(self._claim(copy, picture))
                    if copy in destination.created and not as_links:
                        fingerprints[copy] = picture.digest
                    for one in judged:
                        _name_sidecars_left(path_of(one), copy, sidecars, tally)
        finally:
            written = {_whole(path): fingerprints.get(path) or _fingerprint(path) for path in destination.created}
            placed.keep_fingerprints(self._record, written)
            placed.keep_claims(self._record, place, claims)
        return tally

    def tag(self, keyword: str) -> ExportTally:
        """Add a keyword to the matches' sidecars. This export's copies get it too, and count only if that fails."""
        tally, sidecars, place = ExportTally(), Sidecars(), key_of("keyword", keyword)
        for claim in self._overruled_claims(place):
            with tally.counting(claim.path, 0):
                if photos := self._sources_of(claim):
                    sidecars.remove_keyword(photos[0], keyword)
                    tally.taken_back += 1
                else:
                    gone = Message(
                        "{name} no longer matches. Its keyword stays, since it has gone.", quote(claim.path, 200)
                    )
                    tally.warn(gone)
        claimed = {claim.path for claim in placed.read_claims(self._record, place)}
        claims = []
        try:
            for picture in self._files:
                with tally.counting(picture.path):
                    file = as_judged(picture)
                    if sidecars.add_keyword(file, keyword) or _whole(file) in claimed:
                        claims.append(self._claim(file, picture))
        finally:
            placed.keep_claims(self._record, place, claims)
        written: dict[Path, str | None] = {}
        try:
            for copy in self._copies:
                with tally.counting(copy, 0):
                    edited = [path for path in sidecars.of(copy) if not self._is_as_written(path)]
                    sidecars.add_keyword(copy, keyword)
                    written |= {_whole(path): _fingerprint(path) for path in sidecars.of(copy) if path not in edited}
        finally:
            placed.keep_fingerprints(self._record, written)
        return tally

    @cached_property
    def _overruled(self) -> dict[str | None, list[Picture]]:
        """The files that a label rules out, by digest. A PDF is not among them while one of its pages matches."""
        found = self._found
        matching = {with_digest(one).digest for one in (*self._files, *files_of(found.beyond_limit))}
        moved = (digest for digest, page in found.overruled_elsewhere if not page and digest not in matching)
        overruled: dict[str | None, list[Picture]] = defaultdict(list, {digest: [] for digest in moved})
        for picture in map(with_digest, found.overruled):
            if picture.digest and picture.digest not in matching:
                overruled[picture.digest].append(picture)
        return dict(overruled)

    def _overruled_claims(self, place: int) -> Iterator[Claim]:
        """Drop this search's claims that no longer hold, and yield those to which no other search has one too."""
        claims = placed.read_claims(self._record, place)
        count = Counter(claim.path for claim in claims)
        retracted = {claim.digest for claim in claims if claim.is_by_label}  # unless they still match
        if retracted:
            retracted &= {digest for digest, _ in self._found.searched}
            retracted -= {match.picture.digest for match in (*self._found.matches, *self._found.beyond_limit)}
        for claim in claims:
            is_overruled = claim.digest in self._overruled or (claim.is_by_label and claim.digest in retracted)
            if claim.search == self._search and is_overruled:
                if count[claim.path] == 1:
                    yield claim
                placed.drop_claim(self._record, place, claim)

    def _remove(self, claim: Claim, tally: ExportTally) -> None:
        """Remove a copy or a link with its sidecars, unless anything would be lost with them."""
        if not os.path.lexists(claim.path):
            return
        name = quote(claim.path, 200)
        with tally.counting(claim.path, 0), writing_to(claim.path):
            files = [claim.path, *Sidecars().of(claim.path)]
            has_original = claim.path.is_symlink() or any(
                source.resolve() != claim.path for source in self._sources_of(claim)
            )
            if not all(map(self._is_as_written, files)):
                tally.warn(Message("{name} no longer matches. It stays, since it or its sidecar was edited.", name))
            elif not has_original:
                tally.warn(Message("{name} no longer matches. It stays, since its original is gone.", name))
            else:
                for file in files:
                    file.unlink()
                placed.keep_fingerprints(self._record, dict.fromkeys(files))
                tally.taken_back += 1

    def _name_strangers(self, destination: Destination, claimed: set[Path], tally: ExportTally) -> None:
        """Warn of overruled pictures in the folder that no search is known to have put there."""
        for digest, picture in {
            digest: pictures[0] for digest, pictures in self._overruled.items() if pictures
        }.items():
            copy = path_of(picture).is_file() and destination.holding(path_of(picture), digest)
            if copy and _whole(copy) not in claimed and not any(copy.name in said for said in tally.warnings):
                tally.warn(Message("{name} no longer matches. It stays, since it may be your own.", quote(copy, 200)))

    def _sources_of(self, claim: Claim) -> list[Path]:
        """Return the file that matched, or if it has moved, the files that hold its picture now."""
        if read_facts(str(claim.source)).digest == claim.digest:
            return [claim.source]
        return [path_of(one) for one in self._overruled.get(claim.digest, ()) if one.is_unchanged()]

    def _claim(self, path: Path, picture: Picture) -> Claim:
        is_by_label = picture.path in self._by_label
        return Claim(self._search, _whole(path), _whole(path_of(picture)), picture.digest or "", is_by_label)

    def _is_as_written(self, path: Path) -> bool:
        known = placed.read_fingerprint(self._record, _whole(path))
        return known is not None and known == _fingerprint(path)


def _fingerprint(path: Path) -> str | None:
    return f"link {str(path.readlink())!a}" if path.is_symlink() else read_facts(str(path)).digest


def _whole(path: Path) -> Path:
    """Return the path from the root. If it is a link itself, that is not followed."""
    return path.parent.resolve() / path.name


def _name_sidecars_left(file: Path, copy: Path, sidecars: Sidecars, tally: ExportTally) -> None:
    for sidecar in sidecars.of(file):
        if not are_same(sidecar, sidecar_beside(copy, file, sidecar)):
            left = Message(
                "{name} was not taken along, since the same picture is there as {copy} with another sidecar.",
                quote(sidecar, 200),
                quote(copy, 200),
            )
            tally.warn(left)
