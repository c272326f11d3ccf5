"""The store of links: whole after kills, closed to guesses, and honest when it is full."""

import errno
import hashlib
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from engine import InputError, load_image
from engine.server.browser.saved import read_saved
from engine.server.links import Link, LinkDeleted, Links, Maker
from tests.support.places import ROOT, SAMPLES

MB = 2**20
SHARER = """
import hashlib, os, pathlib, sys
from engine.server.links import Links
folder = pathlib.Path(sys.argv[1])
links, files = Links(folder / "data", 2**40), [folder / f"{os.getpid()}-{i}" for i in range(2)]
links.sweep()
while True:
    for file in files:
        file.write_bytes(os.urandom(50_000))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    os.write(1, f"{links.add(digest, files).id}\\n".encode())
"""


@pytest.fixture
def picture(tmp_path):
    (tmp_path / "picture").write_bytes(b"x" * (MB // 3))
    return tmp_path / "picture"


@pytest.mark.slow
def test_every_link_handed_out_is_whole_after_many_kills_of_two_servers(tmp_path):
    chance, handed_out = random.Random(0), []
    for _ in range(15):
        command = [sys.executable, "-c", SHARER, tmp_path]
        sharers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) for _ in range(2)]
        handed_out.append(sharers[0].stdout.readline().strip())
        for sharer in sharers:
            time.sleep(chance.uniform(0, 0.03))
            sharer.kill()
            handed_out += sharer.stdout.read().split()
            assert sharer.wait() == -9
    links = Links(tmp_path / "data", 2**40)
    links.sweep()
    folders = os.listdir(tmp_path / "data" / "links")  # noqa: PTH208
    assert set(folders) >= set(handed_out)
    for link_id in folders:
        digest, files = links.get(link_id)
        assert hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest() == digest


def test_only_its_key_deletes_a_link_and_then_nothing_of_it_is_left(tmp_path, picture):
    links = Links(tmp_path / "data", MB)
    mine, other = links.add("my secret words", [picture]), links.add("other", [])
    for key in ("", "None", other.key, mine.id):
        with pytest.raises(InputError, match="Only whoever made"):
            links.delete(Link(mine.id, key))
    links.delete(mine)
    stored = [file for file in (tmp_path / "data").rglob("*") if file.is_file()]
    assert [file.name for file in stored] == ["links.sqlite3"]
    assert b"secret words" not in stored[0].read_bytes()
    assert other.key.encode() not in stored[0].read_bytes()
    assert links.get(other.id) == ("other", [])


@pytest.mark.parametrize("guess", ["", "0" * 32, "%", "../links.sqlite3", "' OR 1=1 --"])
def test_a_guess_finds_nothing_and_creates_nothing(tmp_path, guess):
    links = Links(tmp_path / "data", MB)
    for stored in (False, True):
        with pytest.raises(InputError, match="no such link"):
            links.get(guess)
        assert (tmp_path / "data").exists() == stored
        links.add("one", [])


def test_at_the_cap_sharing_is_refused_until_a_link_is_deleted(tmp_path, picture):
    links = Links(tmp_path / "data", MB)
    made = [links.add("a", [picture]), links.add("b", [picture])]
    with pytest.raises(InputError, match="Nothing was shared: this server's links would pass their limit of 1 MB"):
        links.add("c", [picture])
    assert [links.get(link.id)[0] for link in made] == ["a", "b"]
    links.delete(made[0])
    assert links.get(links.add("c", [picture]).id)[0] == "c"


def test_a_full_disk_is_named_and_harms_no_link(tmp_path, picture, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    links = Links(tmp_path / "data", MB)
    first = links.add("a", [picture])
    monkeypatch.setattr(os, "fsync", no_room)
    with pytest.raises(InputError, match="the server's disk is full"):
        links.add("b", [picture])
    assert [folder.name for folder in (tmp_path / "data" / "links").iterdir()] == [first.id]
    assert links.get(first.id)[1][0].read_bytes() == picture.read_bytes()


def test_a_newer_store_is_left_alone(tmp_path, picture):
    links = Links(tmp_path / "data", MB)
    link = links.add("a", [picture])
    sqlite3.connect(tmp_path / "data" / "links.sqlite3").execute("PRAGMA user_version = 4").connection.close()
    shutil.copytree(tmp_path / "data" / "links" / link.id, tmp_path / "data" / "links" / ("f" * 32))
    links.sweep()
    for use in (lambda: links.get(link.id), lambda: links.add("b", [])):
        with pytest.raises(InputError, match="format version 4"):
            use()
    assert len(list((tmp_path / "data" / "links").iterdir())) == 2


def test_a_deleted_link_stays_dead_in_every_later_server(tmp_path, picture):
    links = Links(tmp_path / "data", MB)
    link = links.add("a", [picture], "a" * 32)
    assert links.add("a", [picture], link.key) == link
    links.delete(link)
    (restarted := Links(tmp_path / "data", MB)).sweep()
    for store in (links, restarted):
        with pytest.raises(LinkDeleted):
            store.add("a", [picture], link.key)
    assert (restarted.has(link.id), list((tmp_path / "data" / "links").iterdir())) == (False, [])


def test_version_1_is_migrated_with_every_link_whole(tmp_path):
    def contents():
        with closing(sqlite3.connect(tmp_path / "links.sqlite3")) as database:
            version, rows = database.execute("PRAGMA user_version").fetchone(), database.execute("SELECT * FROM links")
            return version[0], rows.fetchall(), [file.read_bytes() for file in tmp_path.glob("links/*/*")]

    shutil.copytree(SAMPLES / "links-v1", tmp_path, dirs_exist_ok=True)
    (version, *before), links = contents(), Links(tmp_path, MB)
    links.sweep()
    links.delete(link := links.add("new", []))
    assert (version, contents()) == (1, (3, *before))
    with pytest.raises(LinkDeleted):
        links.add("new", [], link.key)


@pytest.mark.parametrize(("version", "visitor"), [(2, ""), (3, Maker(address="192.0.2.7").visitor)])
def test_a_stored_sample_opens_with_its_link_and_its_deleted_one(tmp_path, version, visitor):
    shutil.copytree(SAMPLES / f"links-v{version}", tmp_path, dirs_exist_ok=True)
    links = Links(tmp_path, MB)
    assert [(link.id, link.visitor) for link in links.all()] == [(Link.of("a" * 32).id, visitor)]
    text, (file,) = links.get(Link.of("a" * 32).id)
    assert (read_saved(text, "it")[0].form.task, load_image(file).getpixel((0, 0))) == ("Sort 照片", (255, 0, 0))
    with pytest.raises(LinkDeleted):
        links.add(text, [], "b" * 32)
