import stat
import time
import zipfile

import numpy as np
import pytest

from jaxrules import archive

ARRAYS = {"a": np.arange(5.0), "b.c": np.eye(2, dtype=bool)}


@pytest.fixture
def path(tmp_path):
    archive.write(tmp_path / "file.npz", "test", 2, {"note": "é"}, ARRAYS)
    return tmp_path / "file.npz"


def test_numpy_reads_what_was_written(path):
    header, arrays = archive.read(path, "test", 3)
    assert header == {"note": "é"}
    np.testing.assert_equal(arrays, ARRAYS)
    with np.load(path) as plain:
        np.testing.assert_equal(plain["b.c"], ARRAYS["b.c"])


def test_no_damage_goes_unnoticed(path):
    whole = path.read_bytes()
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]
        for content in flipped, whole[:place]:
            path.write_bytes(content)
            try:
                found = archive.read(path, "test", 2)
            except archive.DamagedFileError:
                continue
            np.testing.assert_equal(found, ({"note": "é"}, ARRAYS))


def test_a_foreign_or_newer_file_is_not_called_damaged(path):
    with pytest.raises(ValueError, match="is a test file, not a rule file"):
        archive.read(path, "rule", 2)
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        archive.read(path, "test", 1)


def test_a_failed_write_leaves_the_old_file(path):
    with pytest.raises(ValueError, match="Object arrays"):
        archive.write(path, "test", 2, {}, {"a": np.array([None])})
    assert list(path.parent.iterdir()) == [path]
    np.testing.assert_equal(archive.read(path, "test", 2)[1], ARRAYS)


def test_replacing_a_file_keeps_its_permissions_and_equal_contents_its_bytes(path, monkeypatch):
    before = path.read_bytes()
    path.chmod(0o600)
    monkeypatch.setattr(time, "time", lambda: 1e9)
    archive.write(path, "test", 2, {"note": "é"}, ARRAYS)
    assert (stat.S_IMODE(path.stat().st_mode), path.read_bytes()) == (0o600, before)


def test_a_path_that_cannot_be_a_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"there is no directory .*absent"):
        archive.write(tmp_path / "absent/file.npz", "test", 2, {}, {})
    with pytest.raises(ValueError, match="not a regular file"):
        archive.write(tmp_path, "test", 2, {}, {})


def test_a_compressed_file_is_not_unpacked(path):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as file:
        file.writestr("zeros.npy", bytes(1000))
    with pytest.raises(archive.DamagedFileError, match="compressed"):
        archive.read(path, "test", 2)
