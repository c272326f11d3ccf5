"""Copies and links of the matches."""

import cProfile
import errno
import os
import shutil
import sys
from pathlib import Path

import pytest

from engine.cli.find_outputs import Outputs
from tests.support.libraries import dog, packet

BOTH = pytest.mark.parametrize("flag", ["--copy-to", "--link-to"])


def names(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir())


@BOTH
def test_sidecars_go_along_and_have_the_keyword(find_dogs, flag):
    dog("photos/DSC_1.DNG", 1)
    Path("photos/DSC_1.DNG.xmp").write_bytes(packet(flat=["Portfolio"]))
    dog("photos/IMG_2.jpg", 2)
    Path("photos/IMG_2.xmp").write_bytes(packet(flat=["Portfolio"]))
    Path("photos/IMG_2.AAE").write_text("edits")
    find_dogs(flag, "out")
    assert names() == ["DSC_1.DNG", "DSC_1.DNG.xmp", "IMG_2.AAE", "IMG_2.jpg", "IMG_2.xmp"]
    for keyword in ("ball", "toy"):
        find_dogs(flag, "out", "--xmp", keyword)
    assert names() == names("photos")
    for sidecar in Path("out").glob("*.xmp"):
        assert all(word in sidecar.read_bytes() for word in (b"Portfolio", b"ball", b"toy"))


def test_a_copy_never_gains_the_sidecar_of_another_photo(find_dogs):
    for number, name in enumerate(["a/1.jpg", "b/1.png", "c/1.DNG", "c/1.jpg"]):
        dog(f"photos/{name}", number)
    Path("photos/b/1.xmp").write_bytes(packet(flat=["of b"]))
    Path("photos/c/1.xmp").write_bytes(packet(flat=["of c"]))
    Path("out").mkdir()
    Path("out/1.jpg.xmp").write_bytes(packet(flat=["of a photo that is gone"]))
    for _ in range(2):
        find_dogs("--copy-to", "out")
    sources = {path.read_bytes(): path for path in Path("photos").glob("*/*")}
    copies = [path for path in Path("out").iterdir() if path.suffix != ".xmp"]
    assert len(copies) == 4 and "1.jpg" not in names()
    for copy in copies:
        source, sidecar = sources[copy.read_bytes()], copy.with_suffix(".xmp")
        if sidecar.exists() or source.suffix != ".jpg":
            assert sources[sidecar.read_bytes()].parent == source.parent


@BOTH
def test_a_photo_in_three_albums_is_placed_once_with_its_time_and_its_sidecar(find_dogs, flag):
    for album in ("2019", "Best of", "Summer"):
        os.utime(dog(f"photos/{album}/IMG_1.jpg"), (1_562_000_000, 1_562_000_000))
    Path("photos/Best of/IMG_1.jpg.xmp").write_bytes(packet(flat=["Portfolio"]))
    for _ in range(2):
        assert len(find_dogs(flag, "out").out.splitlines()) == 3
        assert names() == ["IMG_1.jpg", "IMG_1.jpg.xmp"]
    assert Path("out/IMG_1.jpg").stat().st_mtime == 1_562_000_000


def test_links_still_open_when_the_library_is_moved(find_dogs, tmp_path):
    content = dog("library/all/a.jpg").read_bytes()
    find_dogs("--link-to", tmp_path / "library/albums/dogs", folder=tmp_path / "library/all")
    Path("library").rename("elsewhere")
    assert Path("elsewhere/albums/dogs/a.jpg").read_bytes() == content


@pytest.mark.parametrize("flags", [["--copy-to", "out"], ["--link-to", "out"], ["--xmp", "dog"], ["--pdf", "out.pdf"]])
def test_a_file_that_was_replaced_after_it_was_judged_is_passed_over(find_dogs, monkeypatch, flags):
    dog("photos/a.png", 1)
    dog("photos/b.png", 2)
    command = sys.modules["engine.cli.find"]
    printing = command._print_names
    monkeypatch.setattr(command, "_print_names", lambda *given: (printing(*given), dog("photos/a.png", 3)))
    said = find_dogs(*flags, code=2).err
    assert '"photos/a.png" is passed over. It has changed' in said and ": 1\n" in said
    assert not Path("out/a.png").exists() and not Path("photos/a.png.xmp").exists()


def test_a_full_disk_fails_the_command_after_the_rest_is_done(find_dogs, monkeypatch):
    def copy(source, target, whole=shutil.copy2):
        if source.name == "a.png":
            target.write_bytes(b"half")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return whole(source, target)

    dog("photos/a.png", 1)
    dog("photos/b.png", 2)
    monkeypatch.setattr(shutil, "copy2", copy)
    said = find_dogs("--copy-to", "out", "--xmp", "dog", code=2).err
    assert "no space left" in said and "Matches: 2." in said and "1 copy" in said.splitlines()[-1]
    assert names() == ["b.png", "b.png.xmp"] and Path("photos/a.png.xmp").exists()


@BOTH
def test_a_second_file_with_the_longest_name_gets_a_shorter_one(find_dogs, flag):
    for number in range(2):
        dog(f"photos/{number}/{'长' * 83}a.jpg", number)
    for _ in range(2):
        find_dogs(flag, "out")
    assert names() == [f"{'长' * 82} (2).jpg", f"{'长' * 83}a.jpg"]


def test_the_work_for_files_of_one_name_grows_only_with_their_number(find_dogs, monkeypatch):
    def function_calls(count):
        for number in range(count):
            dog(f"{count}/{number}/1.bmp", number)
        with monkeypatch.context() as patch:
            profile, write = cProfile.Profile(), Outputs.write
            patch.setattr(Outputs, "write", lambda *given: profile.runcall(write, *given))
            for _ in range(2):
                find_dogs("--copy-to", f"out {count}", "--all", folder=str(count))
        assert len(names(f"out {count}")) == count
        return sum(entry.callcount for entry in profile.getstats())

    assert function_calls(120) <= 4.2 * function_calls(30)


def test_a_sidecar_that_is_not_taken_along_is_named(find_dogs):
    for album, keyword in (("a", "the longer one"), ("b", "other")):
        dog(f"photos/{album}/1.jpg")
        Path(f"photos/{album}/1.jpg.xmp").write_bytes(packet(flat=[keyword]))
    said = find_dogs("--copy-to", "out").err
    assert said.count("not taken along") == 1 and '"photos/b/1.jpg.xmp" was not' in said
    Path("photos/a/1.jpg.xmp").write_bytes(packet(flat=["rated since"]))
    assert '"photos/a/1.jpg.xmp" was not' in find_dogs("--copy-to", "out").err
    assert b"the longer one" in Path("out/1.jpg.xmp").read_bytes()
