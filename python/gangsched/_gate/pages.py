"""A gate's checks as a table's rows, as Markdown and as JUnit XML."""

import math
import re
from collections.abc import Sequence
from xml.etree import ElementTree

from gangsched._export import printable
from gangsched._gate.verdict import Check

HEADER = ("setting", "fails if", "verdict", "baseline", "now", "change", "95% of the difference", "samples")


def _number(value: float, sign: str = "") -> str:
    return format(value, f"{sign},.0f" if abs(value) >= 1000 else f"{sign}.4g")


def row(check: Check) -> list[str]:
    change = f"{check.now / check.baseline - 1:+.1%}" if check.baseline else _number(check.now, "+")
    between = "-" if math.isnan(check.low) else f"{_number(check.low, '+')} to {_number(check.high, '+')}"
    figures = _number(check.baseline), _number(check.now), change, between, f"{check.samples:,}"
    return [printable(check.setting), check.limit, "FAILED" if check.failed else "passed", *figures]


def sentence(checks: Sequence[Check], errors: Sequence[str]) -> str:
    if errors:
        return f"The gate failed: {len(errors):,} of the runs gave no result."
    failed = sum(check.failed for check in checks)
    return f"The gate {'failed' if failed else 'passed'}: {failed:,} of {len(checks):,} checks are over their limit."


def markdown(title: str, checks: Sequence[Check], errors: Sequence[str]) -> str:
    def text(cell: str) -> str:
        return re.sub(r"([\\`*\[\]<>|&~!#@$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", printable(cell))

    table = [map(text, HEADER), ["---"] * 3 + ["--:"] * 5, *(map(text, row(check)) for check in checks)]
    lines = [f"- {text(error)}" for error in errors] or [f"| {' | '.join(cells)} |" for cells in table]
    return "\n".join([f"### {text(title)}", "", sentence(checks, errors), "", *lines, ""])


def junit(title: str, checks: Sequence[Check], errors: Sequence[str]) -> str:
    counts = {
        "tests": len(checks) + len(errors),
        "failures": sum(c.failed for c in checks),
        "errors": len(errors),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", {key: str(n) for key, n in counts.items()}, name=printable(title)
    )
    for check in checks:
        cells = row(check)
        case = ElementTree.SubElement(
            suite, "testcase", classname="gangsched", name=f"{cells[0]}: {check.limit}"
        )
        words = "; ".join(f"{name} {cell}" for name, cell in zip(HEADER[3:], cells[3:], strict=True))
        outcome = ElementTree.SubElement(case, "failure" if check.failed else "system-out")
        outcome.text, outcome.attrib = words, {"message": words} if check.failed else {}
    for number, error in enumerate(errors, 1):
        case = ElementTree.SubElement(suite, "testcase", classname="gangsched", name=f"failed run {number}")
        ElementTree.SubElement(case, "error", message=printable(error))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"
