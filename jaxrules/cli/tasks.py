"""The flags that choose a mixture task."""

import argparse
import os
import zipfile

import numpy as np

from jaxrules import MixtureTask, make_task
from jaxrules.experiments.tasks.generators import KINDS

_SIZES = {"points": "64", "rules": "8", "labels": "2", "task_seed": "0"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("task")
    group.add_argument(
        "--task",
        default="interior",
        help=f"{', '.join(KINDS)} (default: interior); or an .npz file with the arrays domain, "
        "target and rules, or probs and labels",
    )
    for name, default in _SIZES.items():
        about = f"of a ready-made task (default: {default})"
        group.add_argument(f"--{name.replace('_', '-')}", type=int, metavar="N", help=about)
    about = "the chance that its labels are replaced by uniform draws (default: 0)"
    group.add_argument("--noise", type=float, metavar="P", help=about)


def read(options: argparse.Namespace) -> MixtureTask:
    given = {name: getattr(options, name) for name in (*_SIZES, "noise")}
    sizes = {name: value for name, value in given.items() if value is not None}
    if options.task in KINDS:
        return make_task(options.task, **{k.removeprefix("task_"): v for k, v in sizes.items()})
    if not os.path.isfile(options.task):
        raise ValueError(f"--task must be {', '.join(KINDS)} or a file; got {options.task!r}.")
    if sizes:
        raise ValueError(f"--{min(sizes).replace('_', '-')} applies only to a ready-made task.")
    try:
        with open(options.task, "rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file))
    except zipfile.BadZipFile as error:
        raise ValueError(f"{options.task} is damaged, or is not an .npz file: {error}") from error
    if arrays.keys() == {"domain", "target", "rules"}:
        return MixtureTask(**arrays)
    if arrays.keys() - {"classes", "sample_weight"} == {"probs", "labels"}:
        return MixtureTask.from_data(**arrays)
    raise ValueError(
        f"{options.task} must hold domain, target and rules, or probs and labels (and perhaps "
        f"classes and sample_weight); it holds {sorted(arrays)}."
    )
