import importlib
import inspect
import json
import pickle
import pkgutil
import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrules
from jaxrules import archive, schema, text
from jaxrules.certificates.models import ModelFit
from jaxrules.saving import registry
from jaxrules.saving.files import KIND, VERSION
from tests.saving import examples
from tests.saving.examples import COIN, FIXTURES, describe, linear


def descendants(cls):
    return {cls}.union(*map(descendants, cls.__subclasses__()))


def test_every_rule_fit_and_result_is_registered_and_has_an_example():
    for layer in jaxrules.rules, jaxrules.learners, jaxrules.certificates, jaxrules.experiments:
        for module in pkgutil.walk_packages(layer.__path__, f"{layer.__name__}."):
            importlib.import_module(module.name)
    found = descendants(jaxrules.Rule) | descendants(text.Summarised)
    ours = {c for c in found if c.__module__.startswith("jaxrules.") and not inspect.isabstract(c)}
    ours = {c for c in ours if not c.__name__.startswith("_")} - {ModelFit}
    assert ours - schema.BY_CLASS.keys() == set()
    models = {c.__name__ for c in ours if issubclass(c, jaxrules.Rule | jaxrules.Fit)}
    assert models == examples.INPUTS.keys()


def test_every_class_stores_each_of_its_fields():
    for cls, stored in schema.BY_CLASS.items():
        assert {*stored.fields, *stored.added} == set(registry.field_names(cls) or ())


def test_the_fixtures_hold_every_type():
    headers = [archive.read(path, KIND, VERSION)[0] for path in FIXTURES.glob("model-v*.npz")]
    tags = set(re.findall(r'{"([\w.]+)":', json.dumps(headers)))
    known = {*schema.BY_TAG, *registry.SCALARS, *registry.COLLECTIONS, *registry.MAPPINGS}
    assert (known | registry.PANDAS.keys()) - tags == set()


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_files_of_every_version_load_and_predict_as_they_did(version):
    path = FIXTURES / f"model-v{version}.npz"
    saved = jaxrules.load(path, linear)
    for name, expected in json.loads(path.with_suffix(".json").read_text()).items():
        assert_allclose(examples.predict(name, saved["models"][name]), expected, rtol=1e-5)
    assert saved["models"]["MixtureFit"].to_dict() == pytest.approx({"bold": 2 / 3, "shy": 1 / 3})
    assert saved["dfa"].predict(["110", "111"]).tolist() == [True, False]
    assert all(result.summary() for result in saved["results"])
    assert describe(saved["values"].params) == describe(examples.VALUES)


def test_the_layout_is_the_documented_one(tmp_path):
    jaxrules.save(COIN.shift(0.5), tmp_path / "coin.npz")
    with np.load(tmp_path / "coin.npz") as file:
        header, table = json.loads(file["header.json"]), file["0"]
    model = {"Shifted": {"rule": {"Table": {"table": {"array": "0"}}}, "epsilon": 0.5}}
    content = {"code": [], "model": model}
    assert header == {"format": "jaxrules model", "version": 2, "arrays": ["0"], "content": content}
    assert table.tolist() == [[0.9, 0.1]]


def test_damaged_foreign_and_newer_files_are_told_apart(tmp_path):
    path = tmp_path / "model.npz"
    jaxrules.save(COIN, path)
    np.savez(tmp_path / "plain.npz", np.ones(2))
    plain = (tmp_path / "plain.npz").read_bytes()
    for content in b"", path.read_bytes()[:-9], pickle.dumps(COIN), plain:
        path.write_bytes(content)
        with pytest.raises(jaxrules.DamagedFileError, match="damaged, or is not a jaxrules model"):
            jaxrules.load(path)
    with pytest.raises(ValueError, match="is a jaxrules sweep file"):
        jaxrules.load(next(FIXTURES.glob("sweep-v1/*.npz")))
    archive.write(path, KIND, VERSION + 1, None, {})
    with pytest.raises(ValueError, match="Upgrade jaxrules"):
        jaxrules.load(path)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"Table": {"table": {"array": "absent"}}}, "is damaged"),
        ({"Table": None}, "is damaged"),
        ({}, "is damaged"),
        (3, "is damaged"),
        ({"Table": {"rows": 1}}, r"its Table is a class with the fields \['rows'\]"),
        ({"Forest": {}}, "'Forest', which this jaxrules lacks"),
        ({"own:this.s": None}, "which this jaxrules lacks"),
    ],
)
def test_a_header_that_makes_no_model_is_refused_and_imports_nothing(model, message, tmp_path):
    archive.write(tmp_path / "model.npz", KIND, VERSION, {"code": [], "model": model}, {})
    with pytest.raises(ValueError, match=message):
        jaxrules.load(tmp_path / "model.npz")
    assert "this" not in sys.modules
