"""Every example in the manuals and the docstrings runs, and every link leads somewhere."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import shortlist as sl

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in MANUAL if BLOCK.search(page.read_text("utf-8"))]
MODULES = [
    found.name
    for found in pkgutil.walk_packages(sl.__path__, "shortlist.")
    if ">>>" in Path(importlib.util.find_spec(found.name).origin).read_text("latin-1")
    and found.name != "shortlist._native"
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        lines_above = "\n" * text.count("\n", 0, block.start(1))  # for true line numbers
        exec(compile(lines_above + block[1], page, "exec"), names)


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken = []
    for page in [*MANUAL, *ROOT.glob("docs/api/*.md")]:
        for link in set(links(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in MANUAL[1:]} - set(links(MANUAL[0])) == set()


def test_the_files_that_the_manual_names_exist():
    path = r"\b(?:benchmarks|cpp|examples|python|tests|tools)/[\w/]+\.(?:py|[ch]pp|cmake)\b"
    named = {name for page in MANUAL for name in re.findall(path, page.read_text("utf-8"))}
    assert named
    assert [name for name in named if "NAME" not in name and not (ROOT / name).exists()] == []


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    """An example sees its module's names, and `np` and `sl`."""
    failed, attempted = doctest.testmod(
        importlib.import_module(name),
        extraglobs={"np": np, "sl": sl},
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
        verbose=False,
    )
    assert attempted > 0
    assert failed == 0
