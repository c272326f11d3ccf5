"""A search while files go, other searches run, the cache is damaged or photos are only in the cloud."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from lxml import etree

from engine.jobs.inputs import Inputs
from engine.store import pictures
from engine.store.database import Database
from tests.support.places import ROOT
from tests.support.searches import DOG, library

# Each line that it reads is a command's arguments, so that four of these start a search at the same instant.
SEARCHER = """
import contextlib, io, json, os, sys
from engine import cli
from tests.support.searches import Judge
sys.modules["engine.cli.options"].load_quickly = lambda source: Judge()
print(flush=True)
for line in sys.stdin:
    os.environ["JEVLENS_CACHE_DIR"], *sys.argv[1:] = json.loads(line)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            cli.main()
        except SystemExit as stop:
            code = stop.code or 0
    print(json.dumps([code, printed.getvalue()]), flush=True)
"""


@pytest.fixture
def search(find_dogs):
    def run():
        done = find_dogs()
        return set(done.out.splitlines()), done.err

    return run


def test_two_searches_that_add_the_same_picture_get_one_id(tmp_path, monkeypatch):
    with closing(Database(tmp_path / "store")) as one, closing(Database(tmp_path / "store")) as other:
        known, ids = pictures.known_picture, []

        def overtaken(store, *picture):
            found = known(store, *picture)
            if store is one and not ids:
                ids.append(pictures.picture_id(other, *picture))
            return found

        monkeypatch.setattr(pictures, "known_picture", overtaken)
        assert [pictures.picture_id(one, "digest", None, "")] == ids


@pytest.mark.slow
def test_four_searches_at_once_ten_times_over_lose_no_match_and_no_tag(tmp_path, monkeypatch, tiny_folder):
    monkeypatch.setenv("JEVLENS_MODEL", str(tiny_folder))
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT)
    searchers = [subprocess.Popen([sys.executable, "-c", SEARCHER], **pipes) for _ in range(4)]
    try:
        assert [one.stdout.readline() for one in searchers] == ["\n"] * 4
        for turn in range(10):
            dogs = library(24, 16, folder := tmp_path / f"photos {turn}")
            for number, one in enumerate(searchers):
                cache = tmp_path / f"cache {turn} {number * (turn % 2)}"  # every other time, as four users would have
                command = [cache, "find", folder, "-q", DOG, "--xmp", f"tag {number}", "--json"]
                print(json.dumps(list(map(str, command))), file=one.stdin, flush=True)
            for code, printed in (json.loads(one.stdout.readline()) for one in searchers):
                assert (code, {match["file"] for match in json.loads(printed)["matches"]}) == (0, dogs)
            for dog in dogs:
                tags = etree.parse(f"{dog}.xmp").xpath("//*[local-name()='subject']//text()")
                assert sorted(tags) == [f"tag {number}" for number in range(4)]
            assert len(list(folder.iterdir())) == 24 + 16
    finally:
        for one in searchers:
            one.kill()
            one.communicate()


@pytest.mark.parametrize("count", [20, 200], ids=["asked whole", "indexed"])
@pytest.mark.parametrize("goes", [0, 1])
@pytest.mark.parametrize("change", [Path.unlink, lambda path: shutil.copy("cat.png", path)], ids=["gone", "replaced"])
def test_of_two_identical_files_only_the_one_that_goes_is_left_out(search, monkeypatch, count, goes, change):
    dogs = library(count, 5)
    shutil.copy(min({f"photos/{number}.png" for number in range(count)} - dogs), "cat.png")
    twins = [min(dogs), shutil.copy(min(dogs), "photos/twin.png")]

    def read_then_changed(inputs, read=Inputs.read):
        found = yield from read(inputs)
        change(Path(twins[goes]))
        return found

    monkeypatch.setattr(Inputs, "read", read_then_changed)
    files, said = search()
    assert files == {*dogs, *twins} - {twins[goes]}
    assert f'"{twins[goes]}" is left out' in said and said.count("is left out") == 1


def drop_a_table(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("DROP TABLE answers")


DAMAGE = {
    "other bytes": lambda path: path.write_bytes(b"not a database" * 1000),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 100]),
    "zeros at its end": lambda path: path.write_bytes(path.read_bytes()[:-8192] + bytes(8192)),
    "a table is missing": drop_a_table,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_set_aside_and_the_search_goes_on(search, damage):
    dogs = library(70, 5)
    search()
    DAMAGE[damage](cache := Path("cache/find-1.jevlens"))
    damaged = cache.read_bytes()
    files, said = search()
    assert files == dogs and "is damaged" in said
    assert Path("cache/find-1.jevlens.damaged").read_bytes() == damaged
    files, said = search()
    assert files == dogs and "damaged" not in said


def test_photos_that_a_cloud_drive_has_not_downloaded_are_counted(search, jevlens):
    dogs = library(4, 2)
    Path("photos/trip").mkdir()
    for name in (".a.jpg.icloud", "trip/.b.HEIC.icloud", "c.mov.nextcloud", ".notes.txt.icloud", ".0.png.icloud"):
        Path("photos", name).write_bytes(b"bplist00")
    files, said = search()
    assert files == dogs and "3 files are only in the cloud" in said and '"photos/a.jpg"' in said
    assert "only in the cloud" in said.splitlines()[-1]  # the summary, which the page and an agent get too
    assert "3 files are only in the cloud" in jevlens("batch", "photos", "-q", DOG, "-o", "out.csv").err
