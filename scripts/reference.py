"""Writes docs/api.md: every public name, with its signature and its docstring's first sentence."""

import enum
import inspect
import pathlib

import jaxrules
from jaxrules import bounds, plot, sklearn

PAGE = pathlib.Path(__file__).parents[1] / "docs/api.md"
INTRODUCTION = """# API reference

Every public name. `help(name)` gives its arguments, shapes and an example.
"""
# Each name of `jaxrules` goes under the first heading that matches its module.
HEADINGS = {
    "Learners and fits": "learners|certificates|training|fit|data",
    "Rules": "rules|pytree",
    "Losses and distances": "losses|distances",
    "Solvers": "solvers",
    "Experiments": "experiments",
    "Files": "saving|archive",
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


def page() -> str:
    def public(module: object) -> dict[str, object]:
        items = {name: getattr(module, name) for name in module.__all__}
        return {name: item for name, item in items.items() if not inspect.ismodule(item)}

    groups: dict[str, dict[str, object]] = {heading: {} for heading in HEADINGS}
    for name, item in public(jaxrules).items():
        layer = item.__module__.split(".")[1]
        groups[next(h for h, layers in HEADINGS.items() if layer in layers.split("|"))][name] = item
    for module in bounds, jaxrules.simplex, plot, sklearn:
        groups[f"`{module.__name__}`"] = public(module)
    return "\n".join([INTRODUCTION, *(section(*group) for group in groups.items())])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
