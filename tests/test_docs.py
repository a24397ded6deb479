"""The manual's code runs and prints what the pages show. `make docs` checks the links and anchors of the site."""

import re

import pytest

import gangsched as gs
from gangsched import plot, testing
from tests.support.manual import DOCS, PAGES, commands, program, run_page
from tests.support.samples import ROOT


def name(page):
    return page.relative_to(ROOT).as_posix()


def timely(page):
    """The pages that compare many replays are left to CI."""
    is_slow = page.stem in ("test-an-idea", "compare-rules", "reports", "gate-a-policy", "watch-traffic")
    return pytest.param(page, id=name(page), marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize("page", [timely(page) for page in PAGES if program(page) or any(commands(page))])
def test_the_page_runs(page, tmp_path):
    run_page(page, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nassert False\n```",
        '```python\nprint(1)\n```\n```text title="Output"\n2\n```',
        '```python\nprint(1)\nprint(2)\n```\n```text title="Output"\n2\n1\n```',
        "```console\n$ gangsched --no-such-flag\n```",
        "```console\n$ gangsched --version\nsomething else\n```",
    ],
)
def test_a_wrong_page_fails(text, tmp_path):
    page = tmp_path / "wrong.md"
    page.write_text(text)
    with pytest.raises(AssertionError):
        run_page(page, tmp_path)


def test_commands_that_are_not_run_use_flags_that_exist():
    used = {
        f"{' '.join(words[: 3 if words[1] == 'kube' else 2])} {word}"
        for page in PAGES
        for words, _ in commands(page, "sh")
        if words[:1] == ["gangsched"]
        for word in words
        if word.startswith("--")
    }
    assert used
    assert used - set((ROOT / "tests/surface.txt").read_text().splitlines()) == set()


def test_the_reference_has_every_public_name_once():
    listed = [
        found
        for page in DOCS.glob("reference/api/*.md")
        for found in re.findall(r"^::: (\S+)", page.read_text(encoding="utf-8"), re.M)
    ]
    public = {
        f"{module.__name__}.{key}" for module in (gs, gs.fanout, plot, testing) for key in module.__all__
    }
    assert sorted(listed) == sorted(public - {"gangsched.fanout"})


def test_the_tutorial_and_guides_stay_short():
    pages = [DOCS / "tutorial.md", *DOCS.glob("guides/**/*.md")]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in pages) < 12_000


def test_the_readme_links_to_files():
    links = re.findall(r"\]\((?!\w+:)([^)#\s]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_pages_that_the_source_names_exist():
    suffixes = {".py", ".pyx", ".pxd", ".pyi", ".h"}
    files = [
        path
        for folder in ("core", "python", "tests", "bench")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in suffixes
    ]
    named = {
        (name(path), page)
        for path in files
        for page in re.findall(r"\bdocs/[\w/-]+\.md\b", path.read_text(encoding="utf-8"))
    }
    assert named
    assert sorted(each for each in named if not (ROOT / each[1]).exists()) == []
