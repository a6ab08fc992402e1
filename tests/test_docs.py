"""Every example in the manuals and the docstrings runs."""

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
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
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
