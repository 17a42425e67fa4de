import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from jaxrules.data import labels


@pytest.mark.parametrize(
    ("given", "classes"),
    [
        (["yes", "no", "yes"], ["no", "yes"]),
        ([7, -3, 7], [-3, 7]),
        ([True, False, True], [False, True]),
        (pd.Series(["b", "a", "b"], dtype="category"), ["a", "b"]),
        (["a", 1, "a"], [1, "a"]),
        ([(1, 2), (0, 5), (1, 2)], [(0, 5), (1, 2)]),
    ],
)
def test_inferred_classes_are_sorted(given, classes):
    index, found = labels.infer(given, 3)
    assert (index.tolist(), found.tolist()) == ([1, 0, 1], classes)


@pytest.mark.parametrize(
    "given",
    [
        ["a", None],
        [1.0, np.nan],
        pd.Series(["a", pd.NA], dtype="string"),
        pa.table({"y": pa.array(["a", None]).dictionary_encode()}),
    ],
)
def test_a_missing_label_is_named(given):
    with pytest.raises(ValueError, match=r"must not be missing.*row 1"):
        labels.infer(given, 2)
