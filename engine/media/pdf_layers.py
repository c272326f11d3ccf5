"""Which of a PDF's layers a viewer shows, and taking out of a page what the others draw."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import pikepdf
from pikepdf import Array, Dictionary, Name, Operator

PAINTS = {"S", "s", "f", "F", "f*", "B", "B*", "b", "b*"}
DRAWS = {"Do", "sh", "INLINE IMAGE"}
WRITES = {"Tj", "TJ", "'", '"'}
PLACES_TEXT = {"BT", "ET", "Td", "TD", "Tm", "T*", "'", '"'}  # whatever the width of the text before
DEEPEST = 32


class Layers:
    def __init__(self, document: pikepdf.Pdf) -> None:
        properties = as_dictionary(document.Root.get("/OCProperties"))
        default = as_dictionary(properties.get("/D"))
        self.all = _groups(properties.get("/OCGs"))
        at_first = self.all if default.get("/BaseState") == Name.OFF else []
        self._off = _ids(at_first) - _ids(_groups(default.get("/ON"))) | _ids(_groups(default.get("/OFF")))

    def shows(self, condition: Any, depth: int = 0) -> bool:
        """`condition` is a layer, a rule about several, or an expression in such a rule."""
        if depth > DEEPEST:
            return True
        if isinstance(condition, Array) and len(condition) > 1:
            states = [self.shows(part, depth + 1) for part in list(condition)[1:]]
            return {"/And": all(states), "/Not": not states[0]}.get(str(condition[0]), any(states))
        if not isinstance(condition, Dictionary):
            return True
        if condition.get("/Type") != Name.OCMD:
            state = as_dictionary(as_dictionary(condition.get("/Usage")).get("/View")).get("/ViewState")
            return condition.objgen not in self._off if state is None else state != Name.OFF
        if "/VE" in condition:
            return self.shows(condition.VE, depth + 1)
        states = [self.shows(group, depth + 1) for group in _groups(condition.get("/OCGs"))]
        by_policy = {"/AllOn": all(states), "/AnyOff": not all(states), "/AllOff": not any(states)}
        return not states or by_policy.get(str(condition.get("/P")), any(states))

    def visible_content(self, drawing: Any, resources: Any) -> bytes | None:
        """None if nothing in it is hidden. What hidden content sets, such as a colour, holds after it, and so stays."""
        steps = list(self._steps(drawing, resources)) if self.all else []
        if all(is_shown for _, is_shown in steps):
            return None
        kept: list[Any] = []
        is_width_needed = False  # by visible text further along the line. Then the hidden text stays, switched off
        for step, is_shown in reversed(steps):
            operator = str(step.operator)
            if is_shown:
                kept.append(step)
            elif operator in WRITES and not is_width_needed:
                kept.append(
                    ([*list(step.operands)[:-1], Array() if operator == "TJ" else pikepdf.String("")], step.operator)
                )
            elif operator in PAINTS:
                kept.append(([], Operator("n")))
            elif operator == "BDC" and step.operands[0] != Name.OC:  # whose properties may repeat its text
                kept.append(([step.operands[0]], Operator("BMC")))
            elif operator not in DRAWS:
                kept.append(step)
            if operator in PLACES_TEXT or (is_shown and operator in WRITES):
                is_width_needed = operator not in PLACES_TEXT
        return pikepdf.unparse_content_stream(kept[::-1])

    def _steps(self, drawing: Any, resources: Any) -> Iterator[tuple[Any, bool]]:
        """Each instruction, and whether it shows."""
        sections: list[bool] = []
        for step in pikepdf.parse_content_stream(drawing):
            operator, operands = str(step.operator), step.operands
            if operator in ("BMC", "BDC"):
                is_layer = len(operands) == 2 and operands[0] == Name.OC
                sections.append(not is_layer or self.shows(_named(resources, "/Properties", operands[1])))
            is_shown = all(sections)
            if operator == "EMC":
                del sections[-1:]
            elif operator == "Do" and is_shown and len(operands):
                drawn = _named(resources, "/XObject", operands[0])
                is_shown = not isinstance(drawn, pikepdf.Stream) or self.shows(drawn.get("/OC"))
            yield step, is_shown


def annotations_switched_off(file: BinaryIO, index: int) -> list[int]:
    """The numbers of a page's annotations that lie on a hidden layer. pdfium would draw them, as no viewer does."""
    with suppress(pikepdf.PdfError, IndexError, TypeError), pikepdf.open(file) as document:
        layers, annotations = Layers(document), document.pages[index].obj.get("/Annots") or ()
        return [number for number, one in enumerate(annotations) if not layers.shows(as_dictionary(one).get("/OC"))]
    return []


def as_dictionary(value: Any) -> Any:
    return value if isinstance(value, Dictionary) else {}


def _named(resources: Any, kind: str, name: Any) -> Any:
    return as_dictionary(resources.get(kind)).get(name) if isinstance(name, Name) else None


def _groups(value: Any) -> list[Any]:
    listed = value if isinstance(value, Array) else [value]
    return [group for group in listed if isinstance(group, Dictionary) and group.is_indirect]


def _ids(groups: list[Any]) -> set[tuple[int, int]]:
    return {group.objgen for group in groups}
