import doctest
import graphlib
import inspect
import pathlib
import re
import subprocess
import sys

import pytest

from scripts import reference

ROOT = pathlib.Path(__file__).parents[1]
ALL_PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
PAGES = [page for page in ALL_PAGES if ">>>" in page.read_text("utf-8")]


def test_importing_and_fitting_change_no_setting_and_load_no_extra():
    program = """
import sys, jax
before = dict(jax.config.values)
import jaxrules
jaxrules.fit_mixture([[0.8, 0.2], [0.3, 0.8]])
assert {name: jax.config.values[name] for name in before} == before
unneeded = {"matplotlib", "sklearn", "pandas", "narwhals", "scipy.special", "jaxrules.experiments"}
assert not unneeded & sys.modules.keys()
assert "sweep" in dir(jaxrules) and jaxrules.sampling.draw_counts and not hasattr(jaxrules, "swep")
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_examples_in_the_docs_run(page):
    text = re.sub(r"(?m)^```.*$", "", page.read_text("utf-8"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


def test_the_api_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "Run scripts/reference.py."


@pytest.mark.parametrize("page", sorted(ALL_PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_no_modules_import_each_other_in_a_circle():
    graph = pytest.importorskip("grimp").build_graph("jaxrules", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100


@pytest.mark.parametrize("function", reference.functions(), ids=lambda function: function.__name__)
def test_every_public_function_documents_its_arguments_result_and_use(function):
    text = inspect.getdoc(function)
    assert {"Args:", "Returns:", ">>>"} - set(text.split()) == set()
    described = text.partition("Args:")[2].partition("Returns:")[0]
    parameters = inspect.signature(function).parameters
    assert [p for p in parameters if not re.search(rf"\b{p}\b", described)] == []
