"""An XMP document, to which properties and keywords are added. Nothing else that it holds is changed."""

import re
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from lxml import etree

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}
EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}"/></x:xmpmeta>'.encode()
IN_LANGUAGES = ("dc:title", "dc:description", "dc:rights", "exif:UserComment", "tiff:ImageDescription")
IN_ORDER = ("dc:creator",)
PICTURES_AS_TEXT = ("Thumbnails", "Data", "HasExtendedXMP")  # such as a phone's depth map, which is megabytes
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Keyword = tuple[str, ...]  # its levels, such as ("Places", "Lisbon")


class KeywordList(NamedTuple):
    name: str
    container: str
    separator: str  # between a keyword's levels, or empty if it holds only the last level
    stand_in: str  # for that sign within a level. Immich reads the two in this way

    def text(self, keyword: Keyword) -> str:
        if not self.separator:
            return keyword[-1]
        return self.separator.join(level.replace(self.separator, self.stand_in) for level in keyword)


FLAT = KeywordList("dc:subject", "rdf:Bag", "", "")
NESTED = (
    KeywordList("lr:hierarchicalSubject", "rdf:Bag", "|", "/"),
    KeywordList("digiKam:TagsList", "rdf:Seq", "/", "|"),
)


class Xmp:
    def __init__(self, content: bytes = EMPTY) -> None:
        """Raises ValueError if the content is no XMP."""
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        try:
            self._rdf: Any = next(etree.fromstring(content, parser).iter(_tag("rdf:RDF")))
        except (etree.XMLSyntaxError, StopIteration):
            raise ValueError("its XMP is damaged") from None

    def to_bytes(self) -> bytes:
        return etree.tostring(self._rdf.getroottree(), encoding="utf-8") + b"\n"

    def values(self, name: str) -> list[str]:
        """The text of a property, or of each of its items. Some programs write a list of one as plain text."""
        paths = f"rdf:Description/@{name} | rdf:Description/{name}/text() | rdf:Description/{name}/*/rdf:li/text()"
        return [text.strip() for text in self._rdf.xpath(paths, namespaces=NAMESPACES) if text.strip()]

    def set_default(self, name: str, texts: Sequence[str]) -> None:
        """Set the property unless it has a value. Only a list takes more than the first text."""
        texts = [text for text in map(_as_xml_text, texts) if text]
        if not texts or self.values(name):
            return
        holder = self._new_property(name)
        if name in IN_LANGUAGES:
            languages = etree.SubElement(holder, _tag("rdf:Alt"))
            etree.SubElement(languages, _tag("rdf:li"), {_tag("xml:lang"): "x-default"}).text = texts[0]
        elif name in IN_ORDER:
            _append(etree.SubElement(holder, _tag("rdf:Seq")), texts)
        else:
            holder.text = texts[0]

    def fill_from(self, other: "Xmp") -> None:
        """Add the other's keywords, and each of its properties that this one lacks."""
        keywords = [*self.keywords(), *other.keywords()]
        for description in map(deepcopy, other._descriptions()):
            known = self._properties()
            for tag in [*description.attrib, *(child.tag for child in description.iterchildren("{*}*"))]:
                if tag in known or etree.QName(tag).localname in PICTURES_AS_TEXT:
                    _remove(description, tag)
            description.set(_tag("rdf:about"), self._about())
            self._rdf.append(description)
        self.add_keywords(keywords)

    def keywords(self) -> list[Keyword]:
        """Those of all its lists. A flat one that is a level of a nested one is the same keyword."""
        found: dict[Keyword, None] = {}
        flat = self.values(FLAT.name)
        as_flat = {_plain(word): word for word in flat}
        for kind in NESTED:
            for text in self.values(kind.name):
                levels = [text] if text in flat else text.split(kind.separator)
                keyword = tuple(as_flat.get(_plain(level), _plain(level)) for level in levels)
                found[keyword] = None
        levels_seen = {level for keyword in found for level in keyword}
        return [*found, *((word,) for word in dict.fromkeys(flat) if word not in levels_seen)]

    def add_keywords(self, keywords: Iterable[Keyword]) -> None:
        """Put them into every list. A program reads only one of the lists, so a new one starts with all the others'."""
        earlier, new = self.keywords(), [tuple(map(_as_xml_text, keyword)) for keyword in keywords]
        for kind in (FLAT, *NESTED):
            there = self.values(kind.name)
            wanted = dict.fromkeys(map(kind.text, new if there else [*earlier, *new]))
            if missing := [text for text in wanted if text and text not in there]:
                _append(self._items(kind), missing)

    def has_keyword(self, word: str) -> bool:
        return any(_as_xml_text(word) in keyword for keyword in self.keywords())

    def remove_keyword(self, word: str) -> None:
        """Take out what `add_keywords` put in for it. It stays in the flat list if a nested keyword has that level."""
        keyword = (_as_xml_text(word),)
        is_a_level = any(len(other) > 1 and keyword[0] in other for other in self.keywords())
        for kind in NESTED if is_a_level else (FLAT, *NESTED):
            for item in self._rdf.findall(f"rdf:Description/{kind.name}/*/rdf:li", NAMESPACES):
                if (item.text or "").strip() == kind.text(keyword):
                    item.getparent().remove(item)

    def _items(self, kind: KeywordList) -> Any:
        """The list's container, which is made if there is none."""
        items = self._rdf.find(f"rdf:Description/{kind.name}/*", NAMESPACES)
        if items is None:
            plain = self.values(kind.name)
            items = etree.SubElement(self._new_property(kind.name), _tag(kind.container))
            _append(items, plain)
        return items

    def _new_property(self, name: str) -> Any:
        """An empty one, in place of any that is there."""
        for description in self._descriptions():
            _remove(description, _tag(name))
        prefix, about = name.partition(":")[0], {_tag("rdf:about"): self._about()}
        description = etree.SubElement(self._rdf, _tag("rdf:Description"), about, {prefix: NAMESPACES[prefix]})
        return etree.SubElement(description, _tag(name))

    def _descriptions(self) -> list[Any]:
        return self._rdf.findall("rdf:Description", NAMESPACES)

    def _properties(self) -> set[str]:
        return {tag for one in self._descriptions() for tag in [*one.attrib, *(child.tag for child in one)]}

    def _about(self) -> str:
        """Every description must name the same resource."""
        return next((one.get(_tag("rdf:about"), "") for one in self._descriptions()), "")


def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def _remove(description: Any, tag: str) -> None:
    description.attrib.pop(tag, None)
    for child in description.findall(tag):
        description.remove(child)


def _append(items: Any, texts: Iterable[str]) -> None:
    for text in texts:
        etree.SubElement(items, _tag("rdf:li")).text = text


def _plain(level: str) -> str:
    return level.replace("|", "/")


def _as_xml_text(text: str) -> str:
    return NOT_IN_XML.sub("", text).strip()
