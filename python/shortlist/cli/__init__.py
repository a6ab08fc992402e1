"""The ``shortlist`` command.

Each public module of this package is a command, named as the module is with hyphens for
underscores. The first line of its docstring is its help, and it has two functions:
``add_arguments(parser)`` and ``run(arguments)``. It imports extras only inside `run`, prints
results to standard output, and reports a user's mistake by raising one of `MISTAKES`.
"""

import argparse
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

COMMANDS = [
    found.name.replace("_", "-") for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"
]
MISTAKES = (OSError, ValueError, KeyError, ImportError, MemoryError)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="shortlist", description="Search vectors and rank the results.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # Only the help, or a mistake, needs every command's module.
    for name in argv[:1] if argv and argv[0] in COMMANDS else COMMANDS:
        module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
        description = module.__doc__ or ""
        command = commands.add_parser(
            name, help=description.partition("\n")[0], description=description
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "out of memory"
    message = error.args[0] if isinstance(error, KeyError) and error.args else error
    return " ".join(str(message).splitlines())


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a caller may have put a StringIO there
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    argv = sys.argv[1:] if argv is None else argv
    arguments = _parser(argv).parse_args(argv)
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`. Python would report it again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except MISTAKES as error:
        print(f"shortlist: {_one_line(error)}", file=sys.stderr)
        return 1
    return 0
