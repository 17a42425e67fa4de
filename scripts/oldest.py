"""Prints pip constraints that pin what users install to the least version in pyproject.toml."""

import pathlib
import tomllib

project = tomllib.loads((pathlib.Path(__file__).parents[1] / "pyproject.toml").read_text())[
    "project"
]
extras = (project["optional-dependencies"][name] for name in ("plot", "sklearn", "tables"))
for requirements in (project["dependencies"], *extras):
    print(*(requirement.replace(">=", "==") for requirement in requirements), sep="\n")
