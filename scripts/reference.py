"""Writes docs/api.md: every public name, with its signature and its docstring's first sentence."""

import enum
import inspect
import pathlib
import re

import jaxrules
from jaxrules import bounds, plot, sklearn

PAGE = pathlib.Path(__file__).parents[1] / "docs/api.md"
INTRODUCTION = """# API reference

Every public name, by job. `help(name)` gives its arguments, shapes and an example.
"""
# Each name of `jaxrules` goes under the first heading that matches its module.
HEADINGS = {
    "Stack models and fit mixture weights": r"learners\.(mixture|stack)|certificates\.sensitivity",
    "Learn decision lists": r"learners\.decision_list",
    "Learn automata": r"learners|data",
    "Certify and guarantee": r"certificates",
    "Train any rule": r"training|fit|solvers\.transformations",
    "Build rules": r"rules|pytree",
    "Measure losses and distances": r"losses|distances",
    "Solve under `jit` and `vmap`": r"solvers",
    "Race solvers": r"experiments\.race",
    "Test promises by experiment": r"experiments",
    "Save and load": r"saving|archive",
}
MODULES = {
    bounds: "Sample sizes and concentration",
    plot: "Figures",
    sklearn: "scikit-learn estimators",
    jaxrules.simplex: "Projections and rounding",
}


def signature(item: object) -> str:
    """For what users call. Results, which list attributes and no example, are only read."""
    text = inspect.getdoc(item)
    if inspect.isclass(item):
        is_result = "Attributes:" in text and "Args:" not in text and ">>>" not in text
        is_plain = issubclass(item, enum.Enum | Exception | tuple | jaxrules.Certificate)
        if is_result or is_plain or inspect.isabstract(item):
            return ""

    def bare(parameter: inspect.Parameter) -> inspect.Parameter:
        shown = parameter.default is parameter.empty or "<" not in repr(parameter.default)
        default = parameter.default if shown else ...
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = map(bare, inspect.signature(item).parameters.values())
    return str(inspect.Signature(list(parameters))).replace("=Ellipsis", "=...")


def section(heading: str, items: dict[str, object]) -> str:
    lines = [f"## {heading}", "", "| Name | What it is |", "|---|---|"]
    for name, item in sorted(items.items(), key=lambda entry: (entry[0][0].isupper(), entry[0])):
        summary = " ".join(inspect.getdoc(item).split("\n\n")[0].split()).replace("|", r"\|")
        lines.append(f"| `{name}{signature(item)}` | {summary} |")
    return "\n".join(lines) + "\n"


def public(module: object) -> dict[str, object]:
    items = {name: getattr(module, name) for name in module.__all__}
    return {name: item for name, item in items.items() if not inspect.ismodule(item)}


def functions() -> list[object]:
    items = (item for module in (jaxrules, *MODULES) for item in public(module).values())
    return [item for item in items if not inspect.isclass(item)]


def page() -> str:
    groups: dict[str, dict[str, object]] = {heading: {} for heading in HEADINGS}
    for name, item in public(jaxrules).items():
        path = item.__module__.removeprefix("jaxrules.")
        groups[next(h for h, pattern in HEADINGS.items() if re.match(pattern, path))][name] = item
    for module, job in MODULES.items():
        groups[f"{job}: `{module.__name__}`"] = public(module)
    return "\n".join([INTRODUCTION, *(section(*group) for group in groups.items())])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
