import os

import pytest

import shortlist as sl
from shortlist import _native, _runtime

PERIOD = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "100000 100000\n"}, 1),
        ({"cpu.max": "10000 100000\n"}, 1),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "9900000 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "-1\n"} | PERIOD, 64),
        ({"cpu/cpu.cfs_quota_us": "200000\n"} | PERIOD, 2),
    ],
)
def test_a_quota_limits_the_cpus_of_a_large_host(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert _runtime.available_cpus(str(tmp_path)) == expected


@pytest.mark.parametrize("level", _native.simd_levels())
def test_the_environment_lowers_the_simd_level(run_python, level):
    result = run_python(
        "import shortlist as sl; print(sl.simd_level())", SHORTLIST_SIMD=level.upper()
    )
    assert result.stdout.strip() == level


def test_an_unknown_simd_level_is_an_error_that_lists_the_levels(run_python):
    message = run_python("import shortlist", SHORTLIST_SIMD="avx3").stderr.splitlines()[-1]
    assert "unknown SIMD level 'avx3'" in message
    assert _native.simd_levels()[0] in message


@pytest.mark.emulated
def test_the_widest_level_is_chosen():
    """`./dev emulate` says what each emulated CPU should get."""
    widest = os.environ.get("EXPECTED_SIMD", _native.simd_levels()[-1])
    assert _native.simd_levels()[-1] == widest
    assert "SHORTLIST_SIMD" in os.environ or sl.simd_level() == widest


def test_the_import_loads_only_numpy(run_python):
    code = """
        import sys
        import numpy

        before = set(sys.modules)
        import shortlist

        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*loaded - sys.stdlib_module_names - {"numpy"})
    """
    assert run_python(code).stdout.split() == ["shortlist"]


def test_subpackages_load_on_first_use_and_other_names_fail():
    assert sl.io.__name__ == "shortlist.io"
    with pytest.raises(AttributeError, match="no attribute 'top_k'"):
        _ = sl.top_k
    assert all(callable(getattr(sl, name)) and name in dir(sl) for name in sl.__all__)


def test_a_missing_extra_is_named():
    with pytest.raises(ImportError, match=r"pip install '\.\[plot\]'"):
        _runtime.import_extra("no_such_module", "plot")
