import importlib.util
import sys
import types

import pytest

from shortlist import compat


@pytest.mark.parametrize("name", ["faiss", "hnswlib", "annoy"])
def test_install(monkeypatch, name):
    monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
    with pytest.raises(RuntimeError, match="imported already"):
        compat.install(name)
    del sys.modules[name]
    compat.install(name)
    compat.install(name)
    assert importlib.import_module(name) is getattr(compat, name)
    assert importlib.util.find_spec(name)


def test_it_is_opt_in_and_light(run_python):
    result = run_python("""
        import sys
        from shortlist import compat
        print({"faiss", "hnswlib", "annoy", "sklearn", "scipy"} & set(sys.modules))
        compat.install("faiss")
        from faiss import IndexBinaryIDMap, index_binary_factory, read_index_binary, swigfaiss
        print(swigfaiss.IndexFlatL2(3).d)
    """)
    assert result.stdout.split() == ["set()", "3"], result.stderr


def test_other_names_are_refused():
    with pytest.raises(ValueError, match="'nmslib'"):
        compat.install("nmslib")
