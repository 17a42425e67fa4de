"""Atomic, versioned files of arrays: NumPy's .npz with a JSON header, and never a pickle."""

import contextlib
import io
import json
import os
import pathlib
import shutil
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np

_HEADER = "header.json"


class DamagedFileError(ValueError):
    """The file is cut short, corrupted, or no archive at all."""


def write(
    path: str | os.PathLike, kind: str, version: int, header: Any, arrays: Mapping[str, np.ndarray]
) -> None:
    """Writes the whole file or, if anything goes wrong, leaves `path` as it was."""
    path = pathlib.Path(path).resolve()
    with _draft(path, kind, version, header, arrays) as partial:
        partial.replace(path)


def create(
    path: pathlib.Path, kind: str, version: int, header: Any, arrays: Mapping[str, np.ndarray]
) -> bool:
    """As `write`, unless the file exists. Of several processes at once, one alone gets True."""
    while True:
        with _draft(path, kind, version, header, arrays) as partial:
            try:
                os.link(partial, path)
            except FileNotFoundError:  # Another process took the draft for a leftover.
                continue
            except OSError:  # It exists, or the file system has no links.
                if path.exists():
                    return False
                partial.replace(path)
            return True


def remove_partial_files(directory: pathlib.Path) -> None:
    """Removes the drafts that killed writers left. A live `create` starts again."""
    for path in directory.glob(f".{'[0-9a-f]' * 32}.partial"):
        with contextlib.suppress(OSError):
            path.unlink()


@contextlib.contextmanager
def _draft(
    path: pathlib.Path, kind: str, version: int, header: Any, arrays: Mapping[str, np.ndarray]
) -> Iterator[pathlib.Path]:
    """The whole file, on disk under a temporary name beside `path`."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path.name}: there is no directory {path.parent}.")
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot write {path}: it exists, and is not a regular file.")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)  # A private file stays private.
            pack(file, kind, version, header, arrays)
            file.flush()
            os.fsync(file.fileno())
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def pack(
    file: IO[bytes], kind: str, version: int, header: Any, arrays: Mapping[str, np.ndarray]
) -> None:
    """Writes an archive to an open file."""
    envelope = {"format": kind, "version": version, "arrays": list(arrays), "content": header}
    with zipfile.ZipFile(file, "w") as archive:
        # Left undated, so that equal contents give equal bytes.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(envelope, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: str | os.PathLike, kind: str, version: int) -> tuple[Any, dict[str, np.ndarray]]:
    """The header and the arrays of a file of this kind, at this version or an earlier one."""
    return unpack(pathlib.Path(path).read_bytes(), kind, version, path)


def unpack(
    content: bytes, kind: str, version: int, path: object
) -> tuple[Any, dict[str, np.ndarray]]:
    """As `read`, of a file's bytes. `path` is for errors."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if any(member.compress_type for member in archive.infolist()):
                raise ValueError("it is compressed")  # It could unpack to any size.
            envelope = json.loads(archive.read(_HEADER))
            found, newer = envelope["format"], envelope["version"] > version
            if found == kind and not newer:
                # Reading a member whole verifies its checksum.
                members = {name: archive.read(f"{name}.npy") for name in envelope["arrays"]}
                return envelope["content"], {
                    name: np.load(io.BytesIO(member), allow_pickle=False)
                    for name, member in members.items()
                }
    except Exception as error:  # Corruption surfaces as any of a dozen types.
        raise DamagedFileError(f"{path} is damaged, or is not a {kind} file: {error}") from error
    if found != kind:
        raise ValueError(f"{path} is a {found} file, not a {kind} file.")
    raise ValueError(
        f"{path} has format version {envelope['version']}, and this jaxrules reads up to "
        f"{version}. Upgrade jaxrules."
    )
