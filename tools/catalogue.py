"""Bring the Chinese catalogue in step with the code and the templates. New messages get an empty translation.

make messages
"""

from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).parents[1] / "engine"
CATALOGUE = PACKAGE / "render" / "locale" / "zh_CN" / "LC_MESSAGES" / "jevlens.po"
# The places of the arguments that are messages.
KEYWORDS = dict.fromkeys(["_", "Message", "label", "InputError", "ModelError", "ModelUnavailable"], (1,))
KEYWORDS |= dict.fromkeys(["Mismatch", "StoreError", "StoreDamaged", "Locked", "NeedsOption"], (1,))
KEYWORDS |= {"Refusal": (2,), "plural": (1, 2)}
METHODS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]


def extracted() -> Catalog:
    found = Catalog()
    for file, line, message, *_ in extract_from_dir(PACKAGE, METHODS, {"**.html": {"silent": "false"}}, KEYWORDS):
        found.add(message, locations=[(file, line)])
    return found


if __name__ == "__main__":
    with CATALOGUE.open("rb") as file:
        catalogue = read_po(file, "zh_CN")
    catalogue.update(extracted(), update_creation_date=False)
    with CATALOGUE.open("wb") as file:
        write_po(file, catalogue, 120, ignore_obsolete=True, include_lineno=False)
    print(sum(not all([entry.string, not entry.fuzzy]) for entry in catalogue if entry.id), "messages need translating")
