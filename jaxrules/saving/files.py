"""`save` and `load`."""

import io
import os
import pathlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from jaxrules import archive, schema
from jaxrules.fit import Fit
from jaxrules.rules import Rule
from jaxrules.saving import registry
from jaxrules.saving.decoder import Decoder, MismatchError
from jaxrules.saving.encoder import Encoder
from jaxrules.saving.validation import validate

KIND, VERSION = "jaxrules model", 2

Code = Callable[..., Any]


def save(model: Any, path: str | os.PathLike) -> None:
    """Writes a rule or a fit to `path`, which is replaced whole or not at all.

    Your own functions and classes, such as a `FunctionRule`'s `apply`, are stored by name alone.

    Args:
      model: a rule, a fit or another result, or a list, tuple or dict of those.
      path: the file's name, to which nothing is added.

    Returns:
      Nothing.

    Raises:
      ValueError: if `model` holds a value that would not come back exactly, or fields that do
        not suit one another. It names the place.

    >>> import pathlib, tempfile, jaxrules
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save(jaxrules.Table([[0.25, 0.75]]), pathlib.Path(directory, "coin.npz"))
    ...     load(pathlib.Path(directory, "coin.npz")).probs([0]).tolist()
    [[0.25, 0.75]]
    """
    archive.write(path, KIND, VERSION, *_encode(model))


def load(path: str | os.PathLike, code: Code | Iterable[Code] | Mapping[str, Code] = ()) -> Any:
    """Reads what `save` wrote. It imports and calls nothing that the file names.

    Args:
      path: the file.
      code: your own functions and classes, if the model uses any. One, or a list, is matched to
        the file by `__name__`. A mapping gives the file's name for each.

    Returns:
      What was saved, with every field's type and bits.

    Raises:
      DamagedFileError: if the file is cut short, corrupted or of another format, or if the shapes
        or probabilities in it make no model.
      ValueError: if a newer jaxrules wrote it, or `code` lacks something that it needs.

    >>> import pathlib, tempfile, jax, jaxrules, numpy as np
    >>> def softmax(logits, x):
    ...     return jax.nn.softmax(logits[np.asarray(x)])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save(jaxrules.FunctionRule(softmax, np.zeros((1, 2))), pathlib.Path(directory, "rule"))
    ...     load(pathlib.Path(directory, "rule"), code=softmax).probs([0]).tolist()
    [[0.5, 0.5]]
    """
    return _decode(pathlib.Path(path).read_bytes(), _by_name(code), path)


def dumps(model: Any) -> bytes:
    """The bytes that `save` would write, for a model that needs none of the user's code."""
    header, arrays = _encode(model)
    if header["code"]:
        raise ValueError(f"model needs your own code: {header['code']}.")
    archive.pack(file := io.BytesIO(), KIND, VERSION, header, arrays)
    return file.getvalue()


def loads(content: bytes) -> Any:
    """Inverts `dumps`."""
    return _decode(content, {}, "The model")


def _encode(model: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    _require_models(model)
    validate(model)
    encoder = Encoder()
    tree = encoder.encode(model, "model")
    return {"code": list(encoder.code), "model": tree}, encoder.arrays


def _decode(content: bytes, given: dict[str, Code], path: object) -> Any:
    header, arrays = archive.unpack(content, KIND, VERSION, path)
    try:
        if missing := [name for name in header["code"] if name not in given]:
            wanted = ", ".join(f"{name!r}: ..." for name in missing)
            raise MismatchError(f"it needs your own code again. Pass code={{{wanted}}}")
        model = Decoder(arrays, given).decode(header["model"])
        _require_models(model)
        validate(model)
    except MismatchError as error:
        raise ValueError(f"Cannot load {path}: {error}.") from None
    except ImportError:
        raise
    except Exception as error:  # As in `archive.read`, damage surfaces as many types.
        raise archive.DamagedFileError(f"{path} is damaged: {error!r}") from error
    return model


def _require_models(model: Any) -> None:
    if type(model) in (list, tuple, dict):
        for part in model.values() if isinstance(model, dict) else model:
            _require_models(part)
    elif not (isinstance(model, Rule | Fit) or type(model) in schema.BY_CLASS):
        hint = " Save its fit_, or pickle it." if hasattr(model, "fit_") else ""
        raise ValueError(
            f"model must be a rule, a fit or another result; got {type(model).__name__}.{hint}"
        )


def _by_name(code: Any) -> dict[str, Code]:
    if isinstance(code, Mapping):
        pairs = list(code.items())
    else:
        items = code if isinstance(code, Iterable) and not callable(code) else [code]
        pairs = [(registry.own_name(item), item) for item in items]
    given: dict[str, Code] = {}
    for name, item in pairs:
        if not callable(item):
            raise ValueError(f"code must hold functions and classes; got {item!r}.")
        if given.setdefault(name, item) != item:
            raise ValueError(f"code has two entries named {name!r}. Pass a mapping from names.")
    return given
