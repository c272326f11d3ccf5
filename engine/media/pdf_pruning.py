"""Taking out of a PDF's page all that it does not show, so that a copy of the page brings none of that along."""

import re
from collections.abc import Iterator
from typing import Any

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream

from .pdf_layers import Layers, as_dictionary

# Often one list of these serves a whole document, and so holds the pictures and drawings of every page.
NAMED_RESOURCES = ("/XObject", "/Font", "/Pattern", "/Shading", "/ExtGState", "/Properties")
# Attached files, an editor's own copy of the document, a photo's place, and other versions of a picture.
UNSEEN_KEYS = {"/AF", "/PieceInfo", "/Metadata", "/Alternates", "/OPI"}
NAME = re.compile(rb"/[^\0\s()<>\[\]{}/%]*")


class Pruner:
    """It changes the document, whose drawings may be shared by several pages."""

    def __init__(self, document: pikepdf.Pdf, layers: Layers) -> None:
        self._document, self._layers = document, layers
        self._borrowed: dict[tuple[int, int], set[str]] = {}  # by each drawing that is done

    def prune(self, page: pikepdf.Page) -> None:
        resources, contents = as_dictionary(page.obj.get("/Resources")), page.obj.get("/Contents")
        for annotation in page.obj.Annots:
            _remove_unseen_keys(annotation)
        looks = (look for one in page.obj.Annots for look in as_dictionary(one.get("/AP")).values())
        states = [state for look in looks for state in (look.values() if isinstance(look, Dictionary) else [look])]
        names = {name for state in states for name in self._prune_drawing(state, resources)}
        if contents is not None:
            if (visible := self._layers.visible_content(page, resources)) is not None:
                contents = page.obj.Contents = self._document.make_stream(visible)
            parts = contents if isinstance(contents, Array) else [contents]
            names |= {name for part in parts if isinstance(part, Stream) for name in _names_in(part)}
        page.obj.Resources = _only(resources, self._with_borrowed(names, resources))

    def _prune_drawing(self, drawing: Any, inherited: Any) -> set[str]:
        """Returns the names that it takes from the `inherited` resources, as it does if it has none of its own."""
        if not isinstance(drawing, Stream):
            return set()
        if drawing.objgen not in self._borrowed:
            self._borrowed[drawing.objgen] = set()  # since it may draw itself
            _remove_unseen_keys(drawing)
            if drawing.get("/Subtype") != Name.Image:
                resources = as_dictionary(drawing.get("/Resources", inherited))
                if (visible := self._layers.visible_content(drawing, resources)) is not None:
                    drawing.write(visible)
                names = self._with_borrowed(_names_in(drawing), resources)
                if "/Resources" in drawing:
                    drawing.Resources = _only(resources, names)
                    own = {name for kind in NAMED_RESOURCES for name in as_dictionary(resources.get(kind))}
                    names -= own  # viewers look for the others in the page's
                self._borrowed[drawing.objgen] = names
        return self._borrowed[drawing.objgen]

    def _with_borrowed(self, names: set[str], resources: Any) -> set[str]:
        """Prune all that those names stand for, and add the names that these things take from the same resources."""
        new, names = names, set(names)
        while new:
            borrowed = {name for one in _named(resources, new) for name in self._prune_resource(one, resources)}
            new = borrowed - names
            names |= new
        return names

    def _prune_resource(self, resource: Any, inherited: Any) -> set[str]:
        if isinstance(resource, Dictionary) and "/CharProcs" in resource:
            return self._prune_drawn_font(resource, inherited)
        mask = as_dictionary(as_dictionary(resource).get("/SMask")).get("/G")
        return self._prune_drawing(resource if mask is None else mask, inherited)

    def _prune_drawn_font(self, font: Any, inherited: Any) -> set[str]:
        resources = font.get("/Resources")
        if resources is not None:
            del font["/Resources"]  # meanwhile, since they may name this font
        glyphs = as_dictionary(font.CharProcs).values()
        within = inherited if resources is None else as_dictionary(resources)
        names = {name for glyph in glyphs for name in self._prune_drawing(glyph, within)}
        if resources is None:
            return names
        font.Resources = _only(within, names)
        return set()


def _names_in(drawing: Stream) -> set[str]:
    """Whatever looks like a name. That is too many rather than too few, also in content that a parser would refuse."""
    found = set(NAME.findall(drawing.read_bytes()))
    unescaped = (re.sub(rb"#([0-9a-fA-F]{2})", lambda code: bytes.fromhex(code[1].decode()), name) for name in found)
    return {name.decode(errors="surrogateescape") for name in unescaped}


def _named(resources: Any, names: set[str]) -> Iterator[Any]:
    for kind in NAMED_RESOURCES:
        listed = as_dictionary(resources.get(kind))
        yield from (listed[name] for name in names.intersection(listed.keys()))


def _only(resources: Any, names: set[str]) -> Any:
    """A copy, since others may share these resources. A property that is a list holds attached files."""
    kept = dict(resources.items())
    for kind in kept.keys() & set(NAMED_RESOURCES):
        listed = as_dictionary(kept[kind]).items()
        kept[kind] = Dictionary({name: one for name, one in listed if name in names and not isinstance(one, Array)})
    return Dictionary(kept)


def _remove_unseen_keys(holder: Any) -> None:
    for key in UNSEEN_KEYS.intersection(holder.keys()):
        del holder[key]
