"""Checks a bare installation. The argument is the README, whose examples run without the plot."""

import doctest
import pathlib
import sys

import jaxrules

assert pathlib.Path(jaxrules.__file__).is_relative_to(sys.prefix), jaxrules.__file__

page = pathlib.Path(sys.argv[1]).read_text(encoding="utf-8").replace("```", "\n")
examples = doctest.DocTestParser().get_doctest(page, {}, "README", None, 0)
examples.examples = [example for example in examples.examples if "plot" not in example.source]
assert doctest.DocTestRunner().run(examples, clear_globs=False).failed == 0

jaxrules.save(examples.globs["fit"], "fit.npz")
assert jaxrules.load("fit.npz").to_dict() == examples.globs["fit"].to_dict()

for extra in "plot", "sklearn":
    try:
        message = f"{getattr(jaxrules, extra)} loaded without its library"
    except ImportError as error:
        message = str(error)
    assert f"{extra!r} extra" in message, message
