import io
from pathlib import Path

import pytest

import shortlist as sl
from shortlist import _files
from shortlist.cli import main

TESTS = Path(__file__).parent
GOLDEN = [
    path
    for path in sorted(TESTS.glob("**/golden/*"))
    if path.suffix in (".npz", ".shortlist") and not path.stem.startswith(("expected", "manifest"))
]


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_every_saved_kind_opens(path, capsys):
    kind, settings, _ = _files.read(path, None)
    functions = dict.fromkeys(settings.get("functions", []), print)
    for file, mmap in ((path, False), (path, True), (io.BytesIO(path.read_bytes()), False)):
        name = type(sl.load(file, mmap=mmap, **functions)).__name__
        assert name == settings.get("id_map", settings.get("class", kind.rpartition(".")[2]))
    assert main(["info", str(path)]) == 0
    assert kind in capsys.readouterr().out


@pytest.mark.parametrize(
    "kind", ["os.system", "recommend.load", "recommend._model", "feedback.ips", "cli.main", ""]
)
def test_a_file_can_name_only_what_is_saved(tmp_path, kind):
    _files.write(tmp_path / "file", kind, {}, {})
    with pytest.raises(sl.FileFormatError, match="upgrade shortlist"):
        sl.load(tmp_path / "file")


def test_shards_and_needless_functions_are_explained():
    for path in (TESTS / "sharding/golden", TESTS / "sharding/golden/manifest.npz"):
        with pytest.raises((OSError, ValueError), match=r"ShardedIndex\(client, folder\)"):
            sl.load(path)
    with pytest.raises(TypeError, match="loaded with no encode="):
        sl.load(TESTS / "index/golden/exact-v1.shortlist", encode=print)


def test_a_package_is_imported_only_for_a_file_that_needs_it(run_python):
    code = """
        import sys, shortlist as sl

        for path in sys.argv[1:]:
            print(type(sl.load(path)).__name__, "shortlist.recommend" in sys.modules)
    """
    paths = TESTS / "index/golden/exact-v1.shortlist", TESTS / "recommend/golden/ALS.npz"
    assert run_python(code, *paths).stdout == "ExactIndex False\nALS True\n"
