"""A keyword in a photo's XMP sidecar, where Immich, digiKam and darktable look for it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from lxml import etree
from PIL import IptcImagePlugin

from ...media.opening import DAMAGE, opened
from ...media.sources import media_item
from ...protocol import InputError, quote
from ...protocol.files import replacing, writing_to

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
# Each list of keywords: its prefix, namespace and name, its container, and what stands between a keyword's levels.
LISTS = (
    ("digiKam", "http://www.digikam.org/ns/1.0/", "TagsList", "Seq", "/"),
    ("lr", "http://ns.adobe.com/lightroom/1.0/", "hierarchicalSubject", "Bag", "|"),
    ("dc", "http://purl.org/dc/elements/1.1/", "subject", "Bag", None),
)
IPTC_KEYWORDS = (2, 25)
EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta>'.encode()


def checked_keyword(keyword: str) -> str:
    if not keyword.strip() or not keyword.isprintable():
        raise InputError("{keyword} cannot be a keyword: it is empty, or has a control character.", quote(keyword))
    return keyword.strip()


def add_keyword(photo: Path, keyword: str) -> None:
    """Programs read the first list and sidecar that they find, so a new one starts from what it would hide."""
    sidecar = photo.with_name(f"{photo.name}.xmp")
    earlier = next((path for path in (sidecar, photo.with_suffix(".xmp")) if path.exists()), None)
    with writing_to(sidecar):
        content = earlier.read_bytes() if earlier else b""
    rdf = _rdf(content if content.strip() else EMPTY, earlier or sidecar)
    had = _keywords(rdf) or _embedded_keywords(photo)
    changed = [_add(rdf, kind, had, keyword) for kind in LISTS]
    if any(changed) or earlier != sidecar:
        if sidecar.exists() and not os.access(sidecar, os.W_OK):
            raise InputError("{name} is read-only.", quote(sidecar, 200))
        with replacing(sidecar) as file:
            file.write(etree.tostring(rdf.getroottree(), encoding="utf-8") + b"\n")


def _rdf(content: bytes, path: Path) -> Any:
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    with suppress(etree.XMLSyntaxError, StopIteration):
        return next(etree.fromstring(content, parser).iter(f"{{{RDF}}}RDF"))
    raise InputError("{name} is damaged or is not XMP, so it is left as it is.", quote(path, 200))


def _keywords(rdf: Any) -> list[list[str]]:
    """Each as its levels, from the list that says most."""
    for _, namespace, name, _, separator in LISTS:
        items = rdf.iterfind(f"{{{RDF}}}Description/{{{namespace}}}{name}/*/{{{RDF}}}li")
        if found := [item.text.split(separator) if separator else [item.text] for item in items if item.text]:
            return found
    return []


def _embedded_keywords(photo: Path) -> list[list[str]]:
    with suppress(InputError), opened(media_item(photo)) as image:
        packet, found = image.info.get("xmp"), []
        with suppress(InputError):
            found += _keywords(_rdf(packet.strip(b"\0"), photo)) if isinstance(packet, bytes) else []
        with suppress(*DAMAGE):
            older = (IptcImagePlugin.getiptcinfo(image) or {}).get(IPTC_KEYWORDS) or []  # type: ignore[arg-type]
            texts = (_decoded(one) for one in ([older] if isinstance(older, bytes) else older) if one)
            found += [[text] for text in texts if text.isprintable() and text not in [one[-1] for one in found]]
        return found
    return []


def _decoded(keyword: bytes) -> str:
    """IPTC's text is UTF-8 or, in older files, Latin-1."""
    with suppress(UnicodeDecodeError):
        return keyword.decode()
    return keyword.decode("latin-1")


def _add(rdf: Any, kind: tuple[str, str, str, str, str | None], had: list[list[str]], keyword: str) -> bool:
    """Returns whether anything changed."""
    prefix, namespace, name, container, separator = kind
    tag, descriptions = f"{{{namespace}}}{name}", rdf.findall(f"{{{RDF}}}Description")
    holder = rdf.find(f"{{{RDF}}}Description/{tag}")
    if holder is None:
        about = descriptions[0].get(f"{{{RDF}}}about", "") if descriptions else ""
        own = etree.SubElement(rdf, f"{{{RDF}}}Description", {f"{{{RDF}}}about": about}, {prefix: namespace})
        holder = etree.SubElement(own, tag)
        holder.text = "".join(one.attrib.pop(tag, "") for one in descriptions)  # some programs write one keyword so
    items = holder.find("*")
    wanted = [keyword]
    if items is None:
        plain, holder.text = (holder.text or "").strip(), None
        items = etree.SubElement(holder, f"{{{RDF}}}{container}")
        wanted[:0] = [*filter(None, [plain]), *(separator.join(one) if separator else one[-1] for one in had)]
    new = [text for text in dict.fromkeys(wanted) if text not in [item.text for item in items]]
    for text in new:
        etree.SubElement(items, f"{{{RDF}}}li").text = text
    return bool(new)
