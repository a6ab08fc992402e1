import errno
import re

import pytest

from shortlist.cli import demo, main


def figures(output, label):
    line = next(line for line in output.splitlines() if label in line).partition(label)[2]
    return [float(number.replace(",", "")) for number in re.findall(r"\d[\d,.]*", line)]


def test_the_demo_finds_the_neighbours_and_improves_the_ranking(capsys):
    assert main(["demo", "--items", "5000", "--seed", "1"]) == 0
    output = capsys.readouterr().out
    assert figures(output, "recall=0.95")[0] >= 0.93
    assert figures(output, "by distance")[0] + 0.05 < figures(output, "re-ranked")[0] < 0.95


@pytest.mark.parametrize("argv", [[], ["dmeo"], ["demo", "--items", "many"], ["demo", "--itmes=9"]])
def test_a_mistyped_command_gives_one_line(capsys, argv):
    with pytest.raises(SystemExit, match="2"):
        main(argv)
    assert re.fullmatch(r"shortlist.*--help\)\n", capsys.readouterr().err)


def test_a_value_out_of_range_gives_one_line(capsys):
    assert main(["demo", "--items", "3"]) == 1
    assert capsys.readouterr() == ("", "shortlist: --items must be at least 100, not 3\n")


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (OSError(errno.ENOENT, "No such file", "a.csv"), 1, "shortlist: a.csv: No such file\n"),
        (KeyError("unknown id 7"), 1, "shortlist: unknown id 7\n"),
        (ValueError("two\nlines"), 1, "shortlist: two lines\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_command_that_fails_gives_one_line(capsys, monkeypatch, error, status, line):
    def fail(arguments):
        raise error

    monkeypatch.setattr(demo, "run", fail)
    assert main(["demo"]) == status
    assert capsys.readouterr().err == line


def test_the_package_runs_as_a_program_and_its_help_needs_no_extras(run_python):
    code = """
        import runpy, sys

        sys.modules.update(dict.fromkeys(["h5py", "matplotlib", "pyarrow", "sklearn", "torch"]))
        runpy.run_module("shortlist", run_name="__main__")
    """
    result = run_python(code, "--help")
    assert result.returncode == 0
    assert "Search a generated catalogue" in result.stdout


def test_results_are_utf8_in_an_ascii_locale(run_python, tmp_path):
    (tmp_path / "titles.txt").write_text("Amélie in 東京\n" * 2, encoding="utf-8")
    code = """
        import os, sys
        from shortlist.cli import main

        os.dup2(os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT), 1)
        assert sys.stdout.encoding == "ascii"
        sys.exit(main(["dedup", sys.argv[1], "--lines"]))
    """
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}
    result = run_python(code, tmp_path / "titles.txt", tmp_path / "out", **locale)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "out").read_text(encoding="utf-8").count("Amélie in 東京") == 2
