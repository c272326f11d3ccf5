"""The checks of many files: for the terminal, as JSON and as JUnit's XML."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..protocol.checks import WORST_FIRST, Judged, Statements, worst_of
from ..protocol.questions import as_entry

SUITE = "jevlens check"
NARROW_PASSES = "Narrow passes, which another machine or model may fail:"
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class FileCheck(NamedTuple):
    file: str
    judged: Sequence[Judged] = ()
    warnings: Sequence[str] = ()
    error: Exception | None = None
    seconds: float = 0
    picture: str | None = None  # a data URI
    doubt: str | None = None  # why it is unsure, though all its statements hold

    @property
    def verdict(self) -> str:
        return "error" if self.error else worst_of(self.judged)

    def lines(self) -> list[str]:
        lines = [self.file, *(f"  {one}" for one in self.judged)]
        if self.doubt:
            lines.append(f"  {self.doubt}")
        if self.error:
            lines.append(f"  ERROR   {self.error}")
        return lines


def failures_first(checks: Sequence[FileCheck]) -> list[FileCheck]:
    return sorted(checks, key=lambda check: ("error", *WORST_FIRST).index(check.verdict))


def tally(checks: Sequence[FileCheck]) -> str:
    verdicts = [check.verdict for check in checks]
    names = {"holds": "passed", "wrong": "wrong", "unsure": "unsure", "error": "not checked"}
    counts = [f"{verdicts.count(verdict)} {name}" for verdict, name in names.items() if verdict in verdicts]
    return f"{len(checks)} file{'s' * (len(checks) != 1)}: {', '.join(counts)}"


def narrow_passes(checks: Sequence[FileCheck], statements: Statements) -> list[str]:
    lines = [f"  {one}  ({check.file})" for check in checks if check.judged for one in statements.narrow(check.judged)]
    return [NARROW_PASSES, *lines] if lines else []


def checks_json(checks: Sequence[FileCheck], statements: Statements, model: str) -> dict[str, Any]:
    files = [
        {"file": check.file, "verdict": check.verdict, "statements": [one.to_dict() for one in check.judged]}
        | {"warnings": [*filter(None, [check.doubt]), *check.warnings]}
        | ({"error": str(check.error)} if check.error else {})
        for check in checks
    ]
    passed = all(check.verdict == "holds" for check in checks)
    return {"passed": passed, "model": model, "min": statements.least, "files": files}


def junit_xml(checks: Sequence[FileCheck], statements: Statements) -> str:
    """A test case for each statement and file. An unsure one is a failure, as a wrong one is."""
    suite = Element("testsuite", name=SUITE)
    for check in checks:
        for number, (name, question) in enumerate(statements.questions.items()):
            title = f"{statements.expected[name]}: {as_entry(question.instructions)}"
            seconds = f"{check.seconds / len(statements.questions):.3f}"
            case = SubElement(suite, "testcase", classname=check.file, name=title, time=seconds)
            if check.error:
                SubElement(case, "error", message=str(check.error))
            elif check.judged[number].verdict != "holds":
                one = check.judged[number]
                cause = check.doubt or f"P(yes) is {one.probability:.3f}, at min={statements.least:g}"
                message = f"{one.verdict}: {cause}"
                SubElement(case, "failure", type=one.verdict, message=message).text = str(one)
            if check.warnings:
                SubElement(case, "system-err").text = "\n".join(check.warnings)
    for key, path in {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}.items():
        suite.set(key, str(len(suite.findall(path))))
    root = Element("testsuites", suite.attrib)
    root.append(suite)
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + NOT_IN_XML.sub("\ufffd", tostring(root, "unicode")) + "\n"
