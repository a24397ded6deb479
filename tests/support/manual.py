"""Runs a page of the manual as a reader would. `python -m tests.support.manual` draws the pages' pictures again.

What is done with a fenced block depends on its first line:

    toml title="pools.toml"    is written to that file, whatever its language
    console                    each `$ command` is run, and must print the lines below it
    python                     is run after the commands, with all the page's blocks as one program
    text title="Output"        must be printed by that program

Shown output may leave lines out. Other blocks, such as `sh` for commands that need a real cluster, are not run.
"""

import re
import shlex
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

from tests.support.samples import ROOT
from tests.support.tools import run

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("**/*.md"))]
FENCE = re.compile(r'^ *```(\w*)(?: title="(.*?)")?\n(.*?)^ *```', re.M | re.S)
PROGRAMS = {
    "python": [sys.executable, "-W", "error"],
    "gangsched": [Path(sys.executable).with_name("gangsched")],
}


class Block(NamedTuple):
    language: str
    title: str | None
    lines_before: int
    text: str


def blocks(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(found[1], found[2], text.count("\n", 0, found.start(3)), textwrap.dedent(found[3]))
        for found in FENCE.finditer(text)
    ]


def program(page):
    """The page's Python, with each block on its own lines, so that a traceback gives the line of the page."""
    code = ""
    for block in blocks(page):
        if block.language == "python" and not block.title:
            code += "\n" * (block.lines_before - code.count("\n")) + block.text
    return code


def commands(page, language="console"):
    """The words of each command, and the output that is shown for it."""
    start = r"^\$ " if language == "console" else r"^(?=\S)"
    for block in blocks(page):
        if block.language == language:
            for entry in re.split(start, block.text.replace("\\\n", " "), flags=re.M)[1:]:
                command, _, shown = entry.partition("\n")
                yield shlex.split(command, comments=True), shown


def assert_printed(shown, printed):
    remaining = (line.split() for line in printed.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "..."):
            assert line.split() in remaining, f"the page shows {line!r}, but the output is:\n{printed}"


def run_page(page, folder):
    output = ""
    for block in blocks(page):
        if block.title == "Output":
            output += block.text
        elif block.title:
            (folder / block.title).write_text(block.text, encoding="utf-8")
    for (name, *arguments), shown in commands(page):
        assert_printed(shown, run(*PROGRAMS[name], *arguments, cwd=folder, timeout=300))
    script = folder / f"page_{page.stem}.py"
    script.write_text(program(page), encoding="utf-8")
    assert_printed(output, run(*PROGRAMS["python"], script, cwd=folder, timeout=300))


def draw_pictures():
    run(sys.executable, DOCS / "examples/picture.py", DOCS / "images/backfill.png")
    for page in PAGES:
        names = set(re.findall(r"images/([\w-]+\.png)", page.read_text(encoding="utf-8"))) - {"backfill.png"}
        if names:
            with tempfile.TemporaryDirectory() as folder:
                run_page(page, Path(folder))
                for name in names:
                    shutil.copy(Path(folder, name), DOCS / "images")


if __name__ == "__main__":
    draw_pictures()
