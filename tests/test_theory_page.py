"""The table from each theorem to its code names only what exists."""

import operator
import pathlib
import re

import jaxrules

TESTS = pathlib.Path(__file__).parent


def test_every_function_and_test_in_the_table_exists():
    page = (TESTS.parent / "docs/theory.md").read_text()
    rows = re.findall(r"\| (`[^|]+`) \| `(\S+\.py)::(\w+)` \|", page)
    assert len(rows) == page.count(".py::") > 20
    for functions, file, test in rows:
        assert f"def {test}(" in (TESTS / file).read_text()
        for name in re.findall(r"`(.+?)`", functions):
            assert callable(operator.attrgetter(name)(jaxrules))
