"""Describe a saved index or model, a folder of shards or a file of vectors.

A saved file is checked against its checksum, and a file of vectors is read to its end.
"""

import argparse
import os
from pathlib import Path
from typing import Any

from shortlist import _files
from shortlist.cli._input import VectorFile, add_file_arguments, is_saved
from shortlist.cli._output import add_format_argument, print_rows
from shortlist.index._kinds import KINDS
from shortlist.io.vectors import is_vector_file

_WRAPPERS = ("settings", "options", "parameters")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file")
    add_format_argument(parser)
    add_file_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    path = arguments.file
    if os.path.isdir(path):
        facts = _of_shards(Path(path))
    elif is_vector_file(path) and not is_saved(path):
        facts = _of_vectors(VectorFile(path, arguments))
    else:
        facts = _of_saved(path)
    if arguments.format == "table":
        cells = {name: f"{v:.4g}" if isinstance(v, float) else str(v) for name, v in facts.items()}
        print_rows([{"": name, " ": cell} for name, cell in cells.items()], "table", header=False)
    else:
        print_rows([facts], arguments.format)


def _of_saved(path: str) -> dict[str, Any]:
    kind, settings, arrays = _files.read(path, None, mmap=True)
    facts: dict[str, Any] = {"kind": kind}
    for name in ("ids", "index.ids"):
        facts |= {"rows": len(arrays[name])} if name in arrays else {}
    facts |= _flat(settings)
    if kind in KINDS:
        facts |= KINDS[kind]._from_state(settings, arrays).stats()._asdict()
    return facts | {"file_bytes": os.path.getsize(path)}


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Name a part's settings after the part, as in ``retriever.factors``."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= _flat(value, prefix if name in _WRAPPERS else f"{prefix}{name}.")
        elif value is not None and value != []:
            flat[prefix + name] = ", ".join(map(str, value)) if isinstance(value, list) else value
    return flat


def _of_shards(folder: Path) -> dict[str, Any]:
    from shortlist.sharding._tasks import read_manifest

    manifest = read_manifest(folder)
    return {
        "kind": f"ShardedIndex of {manifest.kind}",
        "rows": manifest.rows,
        **manifest.settings,
        "shards": len(manifest.shards),
        "file_bytes": sum(os.path.getsize(folder / name) for name, _ in manifest.shards),
    }


def _of_vectors(file: VectorFile) -> dict[str, Any]:
    facts: dict[str, Any] = {"kind": "vectors", "rows": 0}
    for block in file.raw_blocks():
        facts.update(rows=facts["rows"] + len(block), dim=block.shape[1], type=str(block.dtype))
    arrays = {"arrays": ", ".join(file.names)} if file.names else {}
    return facts | arrays | {"file_bytes": os.path.getsize(file.path)}
