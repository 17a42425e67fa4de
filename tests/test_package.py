import doctest
import pathlib
import re
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).parents[1]
PAGES = [
    page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if ">>>" in page.read_text()
]


def test_importing_and_fitting_change_no_setting_and_load_no_extra():
    program = """
import sys, jax
before = dict(jax.config.values)
import jaxrules
jaxrules.fit_mixture([[0.8, 0.2], [0.3, 0.8]])
assert {name: jax.config.values[name] for name in before} == before
assert not {"matplotlib", "sklearn", "pandas"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_examples_in_the_docs_run(page):
    text = re.sub(r"(?m)^```.*$", "", page.read_text())
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0
