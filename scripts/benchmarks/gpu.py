"""An accelerator beside the CPU: whether their results agree, and how long each takes."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from core_programs import PROGRAMS
from timing import seconds, warm
from workloads import WORKLOADS, stacking, sweep_task

import jaxrules
from jaxrules import text

# Devices round differently, so iterates differ by up to the solvers' accuracy.
ALLOWED = 1e-6


def on(device: Any, call: Callable[[], Any]) -> Any:
    with jax.default_device(device), jax.enable_x64(True):
        return jax.device_get(call())


def answer(result: Any) -> np.ndarray:
    """The numbers that two devices must share. Steps and iterates need not be among them."""
    result = getattr(result, "loss", getattr(result, "losses", result))
    return np.hstack([np.ravel(leaf) for leaf in jax.tree.leaves(result)])


def verdict(ours: np.ndarray, theirs: np.ndarray, allowed: float = ALLOWED) -> list[str]:
    difference = np.abs(ours - theirs).max()
    return [f"{difference:.0e}", "yes" if difference <= allowed else "NO"]


def core(devices: tuple[Any, Any]) -> list[list[str]]:
    rows = []
    for name, build in PROGRAMS.items():
        call = functools.partial(*build(np.float64))
        rows.append([name, *verdict(*(answer(on(device, call)) for device in devices))])
    return rows


def entry_points(devices: tuple[Any, Any], seed: int) -> list[list[str]]:
    def row(name: str, call: Callable[[], Any], allowed: float = ALLOWED) -> list[str]:
        runs = [functools.partial(on, device, call) for device in devices]
        first, (ours, cpu) = seconds(runs[0]), map(warm, runs)
        times = f"{first:.2f}", f"{ours:.3g}", f"{cpu:.3g}", f"{cpu / ours:.1f}"
        return [name, *times, *verdict(*(answer(run()) for run in runs), allowed)]

    rows = []
    for name, (generate, m, s) in WORKLOADS.items():
        fit = functools.partial(jaxrules.fit_mixture, generate(m, s, seed))
        rows.append(row(f"fit_mixture, {name}", fit))
    batch = jaxrules.LogProblem(np.stack([stacking(500, 8, seed + i) for i in range(2000)]))
    rows.append(row("solve_batch, 2,000 of 500 x 8", lambda: jaxrules.solve_batch(batch)))
    task = jaxrules.MixtureTask(*sweep_task(seed=seed))
    # A device may draw other samples, so the mean excess is compared, to within its noise.
    sweep = functools.partial(jaxrules.sweep, task, 0.1, 0.1, 200_000)
    return [*rows, row("sweep, 200,000 trials", lambda: sweep().excess.mean(), 1e-5)]


def report(seed: int) -> str:
    devices = jax.devices()[0], jax.devices("cpu")[-1]
    if devices[0] == devices[1]:
        return "JAX sees no accelerator. Install the cuda extra."
    checks, timings = core(devices), entry_points(devices, seed)
    header = ["call", "first call", "warm", "on the CPU", "ratio", "difference", "agrees"]
    tables = text.Report(
        f"{devices[0].device_kind} against the CPU, in float64.",
        text.Grid(["program", "difference", "agrees"], checks, [0]),
        text.Grid(header, timings, [0]),
    )
    if any(row[-1] == "NO" for row in checks + timings):
        raise SystemExit(f"{tables}\n\nThe devices disagree.")
    return tables
