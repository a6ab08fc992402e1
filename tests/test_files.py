import errno
import io
import os
import signal
import zipfile

import numpy as np
import pytest

from oracles import checksum as oracle
from shortlist import FileFormatError, _files, _native

SETTINGS = {"metric": "l2", "name": "größe", "seed": 2**63}
ARRAYS = {
    "rows": np.arange(6, dtype=np.float32).reshape(2, 3).T,
    "none": np.empty((0, 4), np.int64),
    "one": np.array(7, np.uint8),
}


def check(stored):
    assert (stored.kind, stored.settings, list(stored.arrays)) == ("thing", SETTINGS, list(ARRAYS))
    for key, array in stored.arrays.items():
        np.testing.assert_array_equal(array, ARRAYS[key], strict=True)
        assert not array.flags.writeable
        assert array.size == 0 or array.ctypes.data % 64 == 0


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "größe 索引.sl"
    _files.write(path, "thing", SETTINGS, ARRAYS)
    return path


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("kind_of_path", [str, lambda path: path])
def test_round_trip(path, kind_of_path, mmap):
    check(_files.read(kind_of_path(path), ["thing"], mmap=mmap))


def test_file_objects_hold_the_same_bytes(path):
    stream = io.BytesIO()
    _files.write(stream, "thing", SETTINGS, ARRAYS)
    assert stream.getvalue() == path.read_bytes() == bytes(_files.dumps("thing", SETTINGS, ARRAYS))
    check(_files.read(stream.getbuffer(), ["thing"]))
    with path.open("rb") as file:
        check(_files.read(file, ["thing"]))
        with pytest.raises(ValueError, match="needs a path"):
            _files.read(file, ["thing"], mmap=True)


def test_numpy_and_zipfile_open_the_file(path):
    arrays = ARRAYS | {"größe": np.arange(9999), "text": np.array(["a", "bc"]), "": np.ones(3, "?")}
    arrays["times"] = np.arange(3).astype("M8[ms]")
    _files.write(path, "thing", {}, arrays)
    with np.load(path) as archive:
        for key, array in _files.read(path, None).arrays.items():
            np.testing.assert_array_equal(array, arrays[key], strict=True)
            np.testing.assert_array_equal(archive[key], arrays[key], strict=True)
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
        assert archive.comment == path.read_bytes()[-8:]


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"(3, 2)", b"(999,)"), (b"(3, 2)", b"(-3,2)"), (b"<f4", b"|O8")],
)
def test_a_wrong_array_under_a_right_checksum_is_refused(path, old, new):
    content = path.read_bytes()[:-8].replace(old, new)
    with pytest.raises(FileFormatError, match="invalid content"):
        _files.read(memoryview(content + b"%08x" % oracle.checksum(content)), None)


def test_an_array_that_changes_during_a_save_leaves_the_old_file(path, monkeypatch):
    rows, replacing = np.zeros(5), _files._replacing
    monkeypatch.setattr(_files, "_replacing", lambda path: rows.fill(1) or replacing(path))
    with pytest.raises(RuntimeError, match="changed by another thread"):
        _files.write(path, "other", {}, {"rows": rows})
    check(_files.read(path, ["thing"]))


@pytest.mark.threads
@pytest.mark.parametrize("mmap", [False, True])
def test_a_large_file(path, mmap):
    rows = np.arange(2_500_001)
    _files.write(path, "thing", {}, {"rows": rows})
    assert np.array_equal(_files.read(path, None, mmap=mmap).arrays["rows"], rows)


@pytest.mark.parametrize("mmap", [False, True])
def test_every_truncation_and_flipped_byte_is_refused(path, mmap):
    content = path.read_bytes()
    for at, byte in enumerate(content):
        flipped = content[:at] + bytes([byte ^ 1 << at % 8]) + content[at + 1 :]
        for damaged in (content[:at], flipped):
            path.unlink()
            path.write_bytes(damaged)
            with pytest.raises(FileFormatError):
                _files.read(path, ["thing"], mmap=mmap)


def test_another_kind_or_a_later_version_is_named(path, monkeypatch):
    with pytest.raises(FileFormatError, match="holds thing, not index or model"):
        _files.read(path, ["index", "model"])
    monkeypatch.setattr(_files, "FORMAT_VERSION", 0)
    with pytest.raises(FileFormatError, match="upgrade shortlist"):
        _files.read(path, ["thing"])


def test_a_mapped_file_outlives_its_replacement(path):
    mapped = _files.read(path, ["thing"], mmap=True)
    _files.write(path, "other", {}, {})
    check(mapped)


def test_saving_keeps_links_and_permissions(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o600)
    _files.write(link, "other", {}, {})
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert _files.read(path, ["other"]).arrays == {}


def test_a_named_pipe_is_written_to_and_not_replaced(path):
    os.mkfifo(pipe := path.with_name("pipe"))
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        _files.write(pipe, "thing", SETTINGS, ARRAYS)
        assert pipe.is_fifo()
        check(_files.read(reader, ["thing"]))


def test_objects_are_not_saved_and_leave_the_old_file(path):
    with pytest.raises(ValueError, match="without pickle"):
        _files.write(path, "thing", {}, {"rows": np.array([print])})
    check(_files.read(path, ["thing"]))
    assert list(path.parent.iterdir()) == [path]


def test_a_kill_during_a_save_leaves_the_old_file(path, run_python):
    code = """
        import os, signal, sys
        import numpy as np
        from shortlist import _files

        os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
        _files.write(sys.argv[1], "other", {}, {"written": np.ones(100_000)})
    """
    assert run_python(code, path).returncode == -signal.SIGKILL
    check(_files.read(path, ["thing"]))


def test_a_full_disk_leaves_the_old_file_and_no_other(path, run_python):
    code = """
        import resource, sys
        import numpy as np
        from shortlist import _files

        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        try:
            _files.write(sys.argv[1], "other", {}, {"rows": np.ones(100_000)})
        except OSError as error:
            print(error.errno, error.filename == sys.argv[1])
    """
    assert run_python(code, path).stdout.split() == [str(errno.EFBIG), "True"]
    check(_files.read(path, ["thing"]))
    assert list(path.parent.iterdir()) == [path]


def test_the_oracle_is_crc32c():
    assert oracle.crc32c(b"123456789") ^ 0xFFFFFFFF == 0xE3069283


@pytest.mark.emulated
@pytest.mark.parametrize("size", [0, 1, 9, 16383, 16384, 16385, 131_071, 131_072, 150_001])
def test_checksum_matches_the_oracle(size):
    rng = np.random.default_rng(size)
    data = rng.bytes(size)
    expected = oracle.checksum(data)
    assert _native.checksum([np.frombuffer(data, np.uint8)]) == expected
    pieces = np.split(np.frombuffer(data, np.uint8), np.sort(rng.integers(size + 1, size=6)))
    assert _native.checksum(pieces) == expected
