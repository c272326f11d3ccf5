"""Shared results on disk: `links.sqlite3`, and each link's files in `links/ID/`.

A link exists once its row is committed, and its files are on the disk before that. A kill therefore leaves at most a
folder without a row, which the next start removes. A deleted link leaves its id, which is never used again.
"""

import errno
import hashlib
import os
import re
import secrets
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..protocol import InputError, Message, limits
from ..store.drafts import sweep_drafts
from .failures import Refusal

# Each takes the database from one version to the next.
MIGRATIONS = (
    """CREATE TABLE links (
    id TEXT PRIMARY KEY, key_hash TEXT NOT NULL, bytes INTEGER NOT NULL, files INTEGER NOT NULL,
    created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, saved TEXT NOT NULL
)""",
    "CREATE TABLE deleted (id TEXT PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE makers (id TEXT PRIMARY KEY, browser TEXT NOT NULL, visitor TEXT NOT NULL) WITHOUT ROWID",
)
VERSION = len(MIGRATIONS)
ID = re.compile(r"[0-9a-f]{32}")
SPARE_BYTES = 32 * 2**20  # deleting a link needs room for SQLite's journal
NO_LINK = Message("There is no such link. It may have been deleted.")
DISK_FULL = Message("the server's disk is full")


class LinkDeleted(Refusal):
    """The key's link was deleted, so sharing again takes a new key."""

    def __init__(self) -> None:
        super().__init__(410, Message("That link was deleted. Reload the page, and press Share for a new one."))


@dataclass(frozen=True)
class Link:
    id: str
    key: str  # deletes it; only its hash is stored

    @classmethod
    def of(cls, key: str) -> "Link":
        return cls(_hashed(f"id of {key}")[:32], key)


@dataclass(frozen=True)
class Maker:
    """Who shares a link, and whether their links must keep within a share of the space."""

    browser: str = ""
    address: str = ""
    has_share: bool = False

    @property
    def visitor(self) -> str:
        """A short name for the address, which is stored in its place."""
        return self.address and _hashed(f"visitor at {self.address}")[:8]


NOBODY = Maker()


class StoredLink(NamedTuple):
    id: str
    created: str
    nbytes: int
    visitor: str  # empty where the store did not yet record it


class Links:
    """Several servers may use one folder. Nothing is created in it before the first link."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._database, self._files, self._most = folder / "links.sqlite3", folder / "links", most_bytes
        self._copies = folder / "link-copies"

    def add(self, saved: str, files: Sequence[Path], key: str | None = None, maker: Maker = NOBODY) -> Link:
        """A key that has its link already adds nothing."""
        link = Link.of(key or secrets.token_hex(16))
        size = len(saved.encode()) + sum(file.stat().st_size for file in files)
        try:
            self._database.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._files.mkdir(0o700, exist_ok=True)
            self._database.touch(0o600)
            with self._writing() as database:
                if database.execute("SELECT 1 FROM links WHERE id = ?", [link.id]).fetchone():
                    return link
                if database.execute("SELECT 1 FROM deleted WHERE id = ?", [link.id]).fetchone():
                    raise LinkDeleted
                self._check_room(database, size, maker)
                _copy_durably(files, self._files / link.id)
                row = link.id, _hashed(link.key), size, len(files), saved
                database.execute("INSERT INTO links (id, key_hash, bytes, files, saved) VALUES (?, ?, ?, ?, ?)", row)
                database.execute("INSERT INTO makers VALUES (?, ?, ?)", [link.id, maker.browser, maker.visitor])
        except (OSError, sqlite3.Error) as error:
            with suppress(InputError):
                if not self.has(link.id):
                    shutil.rmtree(self._files / link.id, ignore_errors=True)
            raise not_shared(cause_of(error)) from error
        return link

    def get(self, link_id: str) -> tuple[str, list[Path]]:
        saved, count, *_ = self._row(link_id)
        return saved, [self._files / link_id / str(number) for number in range(count)]

    def copies_of(self, link_id: str) -> Path:
        """A folder for what is made from a link's files. It goes with the link, and may be deleted at any time."""
        return self._copies / link_id

    def has(self, link_id: str) -> bool:
        return self._find(link_id) is not None

    def created(self, link_id: str) -> str:
        """As "2026-12-26 09:30:00", in UTC."""
        return self._row(link_id)[3]

    def is_key_right(self, link: Link) -> bool:
        return secrets.compare_digest(self._row(link.id)[2], _hashed(link.key))

    def delete(self, link: Link) -> None:
        if not self.is_key_right(link):
            raise InputError("Only whoever made this link can delete it.")
        self.remove(link.id)

    def remove(self, link_id: str) -> None:
        """Delete a link without its key, as the host may."""
        try:
            with self._writing() as database:
                database.execute("DELETE FROM links WHERE id = ?", [link_id])
                database.execute("DELETE FROM makers WHERE id = ?", [link_id])
                database.execute("INSERT OR IGNORE INTO deleted (id) VALUES (?)", [link_id])
        except sqlite3.Error as error:
            raise InputError("The link was not deleted: {error}.", cause_of(error)) from error
        for folder in (self._files, self._copies):
            shutil.rmtree(folder / link_id, ignore_errors=True)

    def all(self) -> list[StoredLink]:
        """The oldest first."""
        if not self._database.is_file():
            return []
        query = "SELECT id, created, bytes, coalesce(visitor, '') FROM links LEFT JOIN makers USING (id) ORDER BY 2, 1"
        try:
            with self._writing() as database:
                return list(map(StoredLink._make, database.execute(query)))
        except sqlite3.Error as error:
            raise InputError("The link cannot be read: {error}.", cause_of(error)) from error

    def sweep(self) -> None:
        """Remove the folders that have no row. The lock keeps another server from being halfway through one."""
        if self._files.is_dir() and self._database.is_file() and self._database.stat().st_size:
            with suppress(sqlite3.Error, InputError), self._writing() as database:  # using a link reports these
                known = {link_id for (link_id,) in database.execute("SELECT id FROM links")}
                sweep_drafts(self._copies)
                for folder in [*self._files.iterdir(), *self._copies.glob("*")]:
                    if ID.fullmatch(folder.name) and folder.name not in known:
                        shutil.rmtree(folder, ignore_errors=True)

    def _check_room(self, database: sqlite3.Connection, size: int, maker: Maker) -> None:
        """Anyone can make more browsers' keys, so an address has a share too."""
        query = """SELECT total(bytes), total(bytes * (browser = ?)), total(bytes * (visitor = ?))
            FROM links LEFT JOIN makers USING (id)"""
        used, of_browser, of_address = database.execute(query, [maker.browser, maker.visitor]).fetchone()
        limit = self._most // 2**20
        if size + used > self._most:
            raise not_shared(Message("this server's links would pass their limit of {limit:,} MB", limit))
        shares = (of_browser, limits.BROWSERS_DISK_SHARE), (of_address, limits.ADDRESSES_DISK_SHARE)
        for own, share in shares if maker.has_share else ():
            if size + own > share * self._most:
                cause = Message(
                    "the links from your browser or your network would pass {limit:,g} MB, which is one visitor's "
                    "share of this server; delete some under My links",
                    share * limit,
                )
                raise not_shared(cause)
        if size + SPARE_BYTES > shutil.disk_usage(self._files).free:
            raise not_shared(DISK_FULL)

    def _row(self, link_id: str) -> tuple[str, int, str, str]:
        row = self._find(link_id)
        if row is None:
            raise InputError(NO_LINK)
        return row

    def _find(self, link_id: str) -> tuple[str, int, str, str] | None:
        if ID.fullmatch(link_id) and self._database.is_file():
            try:
                with closing(self._connect()) as database:
                    query = "SELECT saved, files, key_hash, created FROM links WHERE id = ?"
                    row: Any = _version(database) and database.execute(query, [link_id]).fetchone()
                    if row:
                        return row
            except sqlite3.Error as error:
                raise InputError("The link cannot be read: {error}.", cause_of(error)) from error
        return None

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, and the only writer. Closing without a commit undoes it."""
        with closing(self._connect()) as database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE")
            for migration in MIGRATIONS[_version(database) :]:
                database.execute(migration)
                database.execute(f"PRAGMA user_version = {VERSION}")
            yield database
            database.execute("COMMIT")

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._database, timeout=60, isolation_level=None)


def not_shared(cause: Message) -> InputError:
    return InputError(
        "Nothing was shared: {cause}. Existing links still work, and you can download the result instead.", cause
    )


def cause_of(error: OSError | sqlite3.Error) -> Message:
    """Without the server's paths, which are no business of a visitor's."""
    if isinstance(error, sqlite3.Error):
        is_full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
        return DISK_FULL if is_full else Message("the links' database failed ({error})", error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DISK_FULL
    return Message("the server cannot write to its folder ({cause})", os.strerror(error.errno or 0).lower())


def _version(database: sqlite3.Connection) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise InputError(
            "The links have the format version {version}, and this release reads {ours}. Upgrade JevLens.",
            version,
            VERSION,
        )
    return version


def _hashed(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def _copy_durably(files: Sequence[Path], folder: Path) -> None:
    folder.mkdir(exist_ok=True)  # a kill may have left it
    for number, file in enumerate(files):
        with file.open("rb") as source, (folder / str(number)).open("wb") as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.fsync(copy.fileno())
    for entry in (folder, folder.parent) if os.name == "posix" else ():
        descriptor = os.open(entry, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
