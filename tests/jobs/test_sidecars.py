"""A keyword in a sidecar hides nothing, as exiftool reads it."""

import struct
from pathlib import Path

import pytest
from PIL import Image

from engine.media.metadata.embedded import embedded_metadata
from tests.support.libraries import dog, exiftool, packet, tags_of

LIGHTROOM = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
  xmp:Rating="4" xmp:Label="two&#xA;lines"><!-- a note -->
<dc:subject><rdf:Bag><rdf:li>Zürich</rdf:li><rdf:li>2024</rdf:li></rdf:Bag></dc:subject>
</rdf:Description></rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>"""
TAG = 'dog & <"狗">'
LISTS = ("Subject", "HierarchicalSubject", "TagsList")
WHEN = "2020:01:02 03:04:05"
PLACE = {"GPSLatitude": pytest.approx(-10.5125), "GPSLongitude": pytest.approx(120.25)}

# What exiftool writes into a file, and what it must then find in the sidecar.
XMP = (
    {"XMP:Subject": "湖", "XMP:Rating": 4, "XMP:Label": "Red", "XMP:Description": "A lake", "XMP:City": "Bern"},
    {"Subject": ["湖", TAG], "Rating": 4, "Label": "Red", "Description": "A lake", "City": "Bern"},
)
EXIF = (
    {"EXIF:XPKeywords": "湖;sun", "EXIF:Rating": 3, "EXIF:ImageDescription": "Café", "EXIF:XPTitle": "标题"}
    | {"EXIF:UserComment": "好的", "EXIF:Artist": "A studio", "EXIF:Copyright": "CC0", "EXIF:DateTimeOriginal": WHEN}
    | {"EXIF:OffsetTimeOriginal": "+08:00", "EXIF:GPSLatitude": 10.5125, "EXIF:GPSLatitudeRef": "S"}
    | {"EXIF:GPSLongitude": 120.25, "EXIF:GPSLongitudeRef": "E", "EXIF:GPSAltitude": 12.5},
    {"Subject": ["湖", "sun", TAG], "Rating": 3, "Description": "Café", "Title": "标题", "UserComment": "好的"}
    | {"Creator": "A studio", "Rights": "CC0", "DateTimeOriginal": f"{WHEN}+08:00", "GPSAltitude": 12.5, **PLACE},
)
IPTC = (
    {"IPTC:Keywords": "Zürich", "IPTC:Caption-Abstract": "Two\nlines", "IPTC:ObjectName": "A title"}
    | {"IPTC:City": "Bern", "IPTC:Sub-location": "Old town", "IPTC:Country-PrimaryLocationName": "Switzerland"}
    | {"IPTC:DateCreated": "2020:01:02", "IPTC:TimeCreated": "03:04:05+01:00"},
    {"Subject": ["Zürich", TAG], "Description": "Two\nlines", "Title": "A title", "City": "Bern"}
    | {"Location": "Old town", "Country": "Switzerland", "DateCreated": f"{WHEN}+01:00"},
)
APPLE = (
    {"Keys:Keywords": "湖, sun", "Keys:Description": "A lake", "Keys:Title": "A title", "Keys:UserRating": 4}
    | {"Keys:CreationDate": f"{WHEN}+02:00", "Keys:GPSCoordinates": "-10.5125, 120.25, 30", "Keys:LocationName": "Bay"},
    {"Subject": ["湖", "sun", TAG], "Description": "A lake", "Title": "A title", "Rating": 4, "Location": "Bay"}
    | {"DateTimeOriginal": f"{WHEN}+02:00", "GPSAltitude": 30, **PLACE},
)
ITEMS = (
    {"ItemList:Keyword": "湖", "ItemList:Description": "A lake", "ItemList:GPSCoordinates": "-10.5125, 120.25"}
    | {"QuickTime:CreateDate": WHEN, "Microsoft:Category": "sun", "Microsoft:SharedUserRating": 75},
    {"Subject": ["湖", "sun", TAG], "Description": "A lake", "CreateDate": f"{WHEN}+00:00", "Rating": 4, **PLACE},
)
PNG_TEXT = (
    {"PNG:Description": "A lake", "PNG:Title": "A title", "PNG:CreationTime": WHEN},
    {"Description": "A lake", "Title": "A title", "DateTimeOriginal": WHEN},
)
KINDS = {
    "XMP": (XMP, "jpg heic png dng tif webp avif gif mp4 mov pdf"),
    "EXIF": (EXIF, "jpg heic png dng tif webp avif"),
    "IPTC": (IPTC, "jpg png dng tif"),
    "Apple's keys": (APPLE, "mp4 mov"),
    "items and Windows' tags": (ITEMS, "mp4 mov"),
    "PNG's text": (PNG_TEXT, "png"),
}


def contents(folder="photos"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_sidecar_has_all_that_the_file_had(find_dogs, kind):
    (written, wanted), endings = KINDS[kind]
    files = [dog(f"photos/{ending}.{ending}") for ending in endings.split()]
    exiftool("-overwrite_original", *(f"-{name}={value}" for name, value in written.items()), *files)
    before = contents()
    find_dogs("--xmp", TAG)
    for file in files:
        found = tags_of(f"{file}.xmp")
        assert {name: found.get(name) for name in wanted} == wanted, file
        assert found["Subject"] == found["HierarchicalSubject"] == found["TagsList"]
    tagged = contents()
    find_dogs("--xmp", TAG)
    assert contents() == tagged and before.items() < tagged.items()


def test_a_sidecar_keeps_all_that_it_held_and_photo_xmp_gets_the_keyword_too(find_dogs):
    for number, name in enumerate(["own", "wide", "lightroom", "capitals"]):
        dog(f"photos/{name}.jpg", number)
    Path("photos/own.jpg.xmp").write_text(LIGHTROOM, "utf-8")
    Path("photos/wide.jpg.xmp").write_text(LIGHTROOM, "utf-16")
    Path("photos/lightroom.xmp").write_text(LIGHTROOM, "utf-8")
    Path("photos/capitals.XMP").write_text(LIGHTROOM, "utf-8")
    find_dogs("--xmp", TAG)
    sidecars = [path for path in Path("photos").iterdir() if path.suffix != ".jpg"]
    assert len(sidecars) == 6
    for sidecar in sidecars:
        found = tags_of(sidecar)
        assert [found[name] for name in LISTS] == [["Zürich", 2024, TAG]] * 3
        assert (found["Rating"], found["Label"]) == (4, "two\nlines") and b"a note" in sidecar.read_bytes()


@pytest.mark.parametrize("in_sidecar", [False, True])
def test_flat_keywords_stay_beside_nested_ones_and_a_slash_nests_nothing(find_dogs, in_sidecar):
    had = packet(flat=["Lisbon", "Sunset", "A|B"], nested=["Places|Lisbon", "Music|R/B"])
    dog("photos/a.jpg", **({} if in_sidecar else {"xmp": had}))
    if in_sidecar:
        Path("photos/a.jpg.xmp").write_bytes(had)
    for _ in range(2):
        find_dogs("--xmp", "AC/DC")
    found = tags_of("photos/a.jpg.xmp")
    assert found["TagsList"] == ["Places/Lisbon", "Music/R|B", "Sunset", "A|B", "AC|DC"]
    assert {"Lisbon", "Sunset", "A|B", "AC/DC"} <= set(found["Subject"]) and "DC" not in found["Subject"]
    unlisted = [] if in_sidecar else ["Sunset", "A/B"]  # a list that is in a sidecar already gains only the keyword
    assert found["HierarchicalSubject"] == ["Places|Lisbon", "Music|R/B", *unlisted, "AC/DC"]


def test_a_new_sidecar_has_the_keywords_of_photo_xmp_and_of_the_file_in_every_list(find_dogs):
    dog("photos/a.jpg", xmp=packet(flat=["inner"], nested=["inner"], digikam=["inner"]))
    Path("photos/a.xmp").write_bytes(packet(flat=["outer"]))
    find_dogs("--xmp", "dog")
    found = tags_of("photos/a.jpg.xmp")
    assert [sorted(found[name]) for name in LISTS] == [["dog", "inner", "outer"]] * 3


def test_an_empty_caption_does_not_hide_one_that_is_written(find_dogs):
    exiftool(
        "-overwrite_original",
        "-IPTC:Caption-Abstract=A lake",
        dog("photos/a.jpg", xmp=packet(attributes='dc:description=""')),
    )
    find_dogs("--xmp", "dog")
    assert tags_of("photos/a.jpg.xmp")["Description"] == "A lake"


def test_a_keyword_that_was_removed_in_the_sidecar_does_not_come_back(find_dogs):
    dog("photos/a.jpg", xmp=packet(flat=["kept", "removed"]))
    Path("photos/a.jpg.xmp").write_bytes(packet(flat=["kept"]))
    find_dogs("--xmp", "dog")
    assert tags_of("photos/a.jpg.xmp")["TagsList"] == ["kept", "dog"]


@pytest.mark.parametrize(("declared", "owner"), [("", "DNG"), ("DNG", "DNG"), ("jpeg", "JPG")])
def test_photo_xmp_is_for_one_file_of_a_raw_and_jpeg_pair(find_dogs, declared, owner):
    dog("photos/DSC_7.DNG")
    dog("photos/DSC_7.JPG", xmp=packet(flat=["Printed"], attributes='xmp:Rating="5"'))
    attributes = 'xmp:Rating="1"' + f' photoshop:SidecarForExtension="{declared}"' * bool(declared)
    Path("photos/DSC_7.xmp").write_bytes(packet(flat=["Unedited"], attributes=attributes))
    find_dogs("--xmp", "jpeg", folder="photos/DSC_7.JPG")
    find_dogs("--xmp", "raw", folder="photos/DSC_7.DNG")
    found = [tags_of(f"photos/DSC_7{ending}.xmp") for ending in ("", ".DNG", ".JPG")]
    assert [(one["Subject"], one.get("Rating")) for one in found] == {
        "DNG": [(["Unedited", "raw"], 1), (["Unedited", "raw"], 1), (["Printed", "jpeg"], 5)],
        "JPG": [(["Unedited", "jpeg"], 1), ("raw", None), (["Unedited", "Printed", "jpeg"], 1)],
    }[owner]


def with_segment(path, marker, content):
    data = path.read_bytes()
    path.write_bytes(data[:2] + marker + struct.pack(">H", len(content) + 2) + content + data[2:])


def test_a_file_whose_metadata_cannot_be_read_or_whose_name_is_too_long_is_named_and_the_rest_go_on(find_dogs):
    dog("photos/xmp.jpg", 1, xmp=packet(flat=["Lisbon"])[:-30])
    with_segment(dog("photos/exif.jpg", 2), b"\xff\xe1", b"Exif\0\0II*\0\x08\0\0\0\x09\0short")
    with_segment(dog("photos/iptc.jpg", 3), b"\xff\xed", b"Photoshop 3.0\x008BIM\4\4\0\0\0\0\0\x08\x1c\2\x19\0\x40cut")
    dog(f"photos/{'长' * 83}a.jpg", 4)
    dog(f"photos/{'长' * 80}.jpg", 5)
    said = find_dogs("--xmp", "dog", code=2).err
    assert [path.name for path in Path("photos").glob("*.xmp")] == [f"{'长' * 80}.jpg.xmp"]
    assert all(f'"photos/{name}.jpg" is passed over' in said for name in ("xmp", "exif", "iptc", "长" * 83 + "a"))
    assert said.count("metadata") == 3 and "name too long" in said and "4 sidecars" in said


def box(kind, content):
    return struct.pack(">I", len(content) + 8) + kind + content


def tiff(tags):
    (exif := Image.Exif()).update(tags)
    return exif.tobytes().removeprefix(b"Exif\0\0")


def test_the_metadata_of_raw_files_that_are_no_plain_tiff_is_read(tmp_path):
    """These are built to the formats' layouts, and have no sensor data."""
    xmp, caption = packet(flat=["Lisbon"]), {270: "A lake"}
    jpeg = dog(tmp_path / "preview.jpg", xmp=xmp, exif=b"Exif\0\0" + tiff(caption)).read_bytes()
    canon = box(b"uuid", bytes.fromhex("85c0b687820f11e08111f4ce462b6a48") + box(b"CMT1", tiff(caption)))
    adobe = box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + xmp)
    files = {
        "a.orf": b"MMOR" + tiff(caption | {700: xmp})[4:],
        "a.raf": b"FUJIFILM".ljust(84, b"\0") + struct.pack(">II", 92, len(jpeg)) + jpeg,
        "a.cr3": box(b"ftyp", b"crx \0\0\0\1") + box(b"moov", canon) + adobe,
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        found = embedded_metadata(tmp_path / name)
        assert found.keywords() == [("Lisbon",)] and b"A lake" in found.to_bytes(), name


def test_a_jpegs_extended_xmp_is_read_without_its_depth_map(find_dogs):
    whole = packet(flat=["Lisbon"], attributes='xmlns:GDepth="http://ns.google.com/d/" GDepth:Data="AAAA"')
    photo = dog("photos/a.jpg", xmp=packet(attributes='xmp:Rating="2"'))
    for start in (0, 300):
        head = b"http://ns.adobe.com/xmp/extension/\0" + b"0" * 32 + struct.pack(">II", len(whole), start)
        with_segment(photo, b"\xff\xe1", head + (whole[start:] if start else whole[:300]))
    find_dogs("--xmp", "dog")
    found = tags_of("photos/a.jpg.xmp")
    assert (found["Subject"], found["Rating"]) == (["Lisbon", "dog"], 2)
    assert b"AAAA" not in Path("photos/a.jpg.xmp").read_bytes()
