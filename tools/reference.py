"""Write the API reference from the docstrings, with griffe2md: `python tools/reference.py FOLDER`.

It fails if a public name, method or property has no docstring.
"""

import importlib
import inspect
import logging
import re
import sys
import textwrap
from itertools import groupby
from pathlib import Path

import griffe
import griffe2md
import jinja2

SOURCE = Path(__file__).resolve().parents[1] / "python"
CONFIG = {"line_length": 10_000, "show_object_full_path": False, "summary": False}
LIST = "**{{ section.kind.value | capitalize }}:**\n\n{{ section | listed(obj.docstring.value) }}\n"
TEMPLATES = {
    "docstring/attributes.md.jinja": LIST,
    "docstring/parameters.md.jinja": LIST,
    "children.md.jinja": "",  # `members` chooses them
    "expression.md.jinja": "{{ expression }}",  # griffe2md would link to pages that we lack
}
NOTICE = "<!-- Written from the docstrings by ./dev reference. -->"


def listed(section, docstring):
    """Keep names that share a description on one line, with their type as the docstring has it."""
    lines = []
    for _, group in groupby(section.value, lambda each: each.description or each.name):
        names, descriptions = zip(*((each.name, each.description) for each in group), strict=True)
        description = descriptions[0]
        kind = re.search(rf"^(?:\w+, )*{re.escape(names[-1])} : (.*)", docstring, re.M)
        head = f"- `{', '.join(names)}`" + (f" ({kind[1]})" if kind else "")
        lines.append(head + (f": {' '.join(description.split())}" if description else ""))
    return "\n".join(lines)


def environment():
    templates = griffe2md.prepare_env()
    templates.loader = jinja2.ChoiceLoader([jinja2.DictLoader(TEMPLATES), templates.loader])
    one_line = templates.filters["format_signature"]

    @jinja2.pass_context
    def wrapped(*arguments, **options):
        signature = one_line(*arguments, **options).partition(" -> ")[0]
        return textwrap.fill(signature, 100, subsequent_indent="    ")

    templates.filters.update(format_signature=wrapped, listed=listed)
    return templates


def public_names(module):
    return importlib.import_module(module.path).__all__


def inspected(item):
    """Stand in for a function that is made at import, as each metric is."""
    function = getattr(importlib.import_module(item.parent.path), item.name)
    signature = inspect.signature(function).parameters.values()
    parameters = [
        griffe.Parameter(
            each.name,
            kind=griffe.ParameterKind[each.kind.name.lower()],
            default=None if each.default is each.empty else repr(each.default),
        )
        for each in signature
    ]
    made = griffe.Function(item.name, parameters=griffe.Parameters(*parameters), parent=item.parent)
    made.docstring = griffe.Docstring(function.__doc__, parent=made, parser="numpy")
    return made


def is_value(member):
    return member.is_attribute and "property" not in member.labels


def members(kind, public):
    """Return a class's own members, and those that come from bases with no entry of their own."""
    bases = kind.mro()
    shown = [base for base in bases if base.path in public]
    elsewhere = {base.path for each in shown for base in (each, *each.mro())}
    found = {}
    for owner in (kind, *bases):
        for name, member in owner.members.items():
            if name[0] != "_" and not (is_value(member) and not member.docstring):
                found.setdefault(name, member if owner.path not in elsewhere else None)
    return [member for member in found.values() if member is not None]


def is_described_elsewhere(member, kind):
    """Say whether a base has the member's docstring, or a class lists it as an attribute."""
    for owner in (kind, *kind.mro()):
        if member.name in owner.members and owner.members[member.name].docstring:
            return True
        for section in owner.docstring.parsed if owner.docstring else ():
            if section.kind is griffe.DocstringSectionKind.attributes:
                names = " ".join(each.name for each in section.value)
                if member.name in re.findall(r"\w+", names):
                    return True
    return False


def main(folder):
    package = griffe.load(
        "shortlist", search_paths=[SOURCE], docstring_parser="numpy", resolve_aliases=True
    )
    templates, pages, public, missing = environment(), {}, set(), []
    # Not what is below these: compat's adapters have the interfaces of other libraries.
    names = [name for name in sorted(package.modules) if name[0] != "_" and name != "cli"]
    for module in [*(package[name] for name in names), package]:
        exports = [module[name] for name in sorted(public_names(module), key=str.lower)]
        items = [each.final_target if each.is_alias else each for each in exports]
        pages[module] = [item for item in items if item.path not in public]
        public.update(item.path for item in items)

    def render(item, title, level):
        context = griffe2md.prepare_context(item, CONFIG | {"show_bases": False})
        text = templates.get_template(f"{item.kind.value}.md.jinja").render(context)
        body = text.partition("\n")[2]
        if item.is_attribute:
            body = item.docstring.value
        return f"{'#' * level} {title}\n\n{body.strip()}"

    def entries(item, module):
        if item.is_attribute:
            item = inspected(item)
        if not item.docstring:
            missing.append(item.path)
        yield render(item, item.name, 2)
        is_short = item.name in public_names(package)
        yield f"Import it from `{package.path if is_short else module.path}`."
        if item.is_class:
            if "NamedTuple" in map(str, item.bases):
                fields = [name for name, each in item.members.items() if is_value(each)]
                yield f"It is a named tuple: `{', '.join(fields)}`."
            bases = [(page, b) for b in item.mro() for page in pages if b in pages[page]]
            if links := [f"[{b.name}]({page.name}.md#{b.name.lower()})" for page, b in bases]:
                yield f"It also has the members of {', '.join(links)}."
            for member in members(item, public):
                if member.docstring:
                    yield render(member, f"{item.name}.{member.name}", 3)
                elif not is_described_elsewhere(member, item):
                    missing.append(member.path)

    texts, rows = {}, []
    for module, items in pages.items():
        names = ", ".join(f"[{item.name}](#{item.name.lower()})" for item in items)
        summary = module.docstring.value.partition("\n\n")[0].replace("\n", " ")
        parts = [part for item in items for part in entries(item, module)]
        texts[module.name] = [f"# {module.path}", summary, names, *parts]
        plain = ", ".join(item.name for item in items)
        rows.append(f"| [{module.path}]({module.name}.md) | {plain} |")
    texts["README"] = ["# API reference", "\n".join(["| module | names |", "|---|---|", *rows])]
    if missing:
        sys.exit(f"No docstring: {', '.join(dict.fromkeys(missing))}")
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.md"):
        stale.unlink()
    for name, parts in texts.items():
        text = re.sub(r" +$", "", "\n\n".join([NOTICE, *parts]), flags=re.M)
        (folder / f"{name}.md").write_text(re.sub(r"\n{3,}", "\n\n", text) + "\n", "utf-8")


if __name__ == "__main__":
    logging.getLogger("griffe").setLevel(logging.ERROR)  # it warns of each key of an **options
    main(Path(sys.argv[1]))
