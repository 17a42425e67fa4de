import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from jaxrules.data import frames
from jaxrules.data.alignment import require_aligned

DAY = datetime.date(2020, 2, 29)
TABLE = pa.table(
    {
        "day": [DAY, None],
        "time": pa.array([datetime.datetime(2020, 2, 29), None], pa.timestamp("ms", "Asia/Tokyo")),
        "span": [datetime.timedelta(2), None],
        "number": [3, None],
        "word": pa.array(["a", None]).dictionary_encode(),
    }
)


@pytest.mark.parametrize(
    "table", [TABLE, pl.from_arrow(TABLE), TABLE.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_every_library_gives_the_same_values(table):
    columns, rows = frames.read("x", table)
    values = {name: frames.values(column) for name, column in columns.items()}
    for name in "day", "time":
        assert_array_equal(values[name], np.array([DAY, None], "M8[us]"))
    assert (rows, values["number"][0], values["word"][0]) == (2, 3, "a")
    assert values["span"][0] == np.timedelta64(2, "D")
    assert all(pd.isna(column[1]) for column in values.values())
    assert [name for name in columns if frames.is_categorical(columns[name])] == ["word"]


@pytest.mark.parametrize(
    ("keys", "others", "refused"),
    [
        ([0, 1, 2], [2, 1, 0], True),
        ([0, 0, 1], [0, 1, 0], True),
        ([("a", 1), ("b", 1)], [("b", 1), ("a", 1)], True),
        ([0, 1, 2], [7, 0, 1], False),
        ([0, 1], [("b", 1), ("a", 1)], False),
        ([0, 1], pd.to_datetime([DAY, DAY]), False),
        ([0, 1, np.nan], [0.0, 1.0, np.nan], False),
    ],
)
def test_only_the_same_keys_in_another_order_are_refused(keys, others, refused):
    unrelated = pd.Series(0, [f"row {i}" for i in range(len(keys))])
    x, y = (pd.Series(0, pd.Index(index)) for index in (keys, others))
    if refused:
        with pytest.raises(ValueError, match=r"x\[1\] and y"):
            require_aligned(x=(unrelated, x), y=y)
    else:
        require_aligned(x=(unrelated, x), y=y)
