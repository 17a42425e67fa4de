"""`sweep` beside a loop of SLSQP, and its Descent beside plain `vmap`."""

import functools
import tempfile

import baselines
import jax
import numpy as np
from timing import in_new_process, peak_bytes, seconds, warm
from workloads import sweep_task

import jaxrules
from jaxrules import text

PROMISES = [0.1, 0.01], [0.1, 0.01]


def throughput(seed: int) -> text.Grid:
    arrays = sweep_task(seed=seed)
    run = functools.partial(jaxrules.sweep, jaxrules.MixtureTask(*arrays), *PROMISES, 25_000)

    def stored() -> None:
        with tempfile.TemporaryDirectory() as directory:
            run(store=directory)

    first = seconds(run)
    loop = warm(lambda: baselines.looped_trials(arrays, 100_000, 1000)) / 1000
    calls = {"the theorem's sizes": run, "the same, with a store": stored}
    calls |= {f"{m:.0e} examples": functools.partial(run, sample_sizes=m) for m in (1e2, 1e5, 1e9)}
    times = {name: warm(call) / 100_000 for name, call in calls.items()} | {"the loop": loop}
    rows = [[name, f"{time * 1e6:.1f}", f"{loop / time:.1f}"] for name, time in times.items()]
    return text.Grid([f"100,000 trials (first call {first:.1f})", "us a trial", "ratio"], rows, [0])


def many_trials(count: int, seed: int) -> list[str]:
    run = functools.partial(jaxrules.sweep, jaxrules.MixtureTask(*sweep_task(seed=seed)), *PROMISES)
    run(25_000)
    time = seconds(lambda: run(count // 4))
    return [f"{count:,}", f"{time:.1f}", f"{peak_bytes() / 1e9:.2f}"]


def descent(epsilons: int, seed: int) -> list[str]:
    """256 trials of 100,000 examples, at internal epsilons spread from 0.5 to 0.1."""
    arrays, grid, seeds = sweep_task(seed=seed), np.linspace(0.5, 0.1, epsilons), 256 // epsilons
    run = functools.partial(jaxrules.sweep, jaxrules.MixtureTask(*arrays), sample_sizes=1e5)
    run = functools.partial(run, solver=lambda gap: jaxrules.Descent(10 * gap, 2, round_off=False))
    run(0.5, 0.1, seeds)
    steps = []
    ours = seconds(lambda: steps.append(run(grid, 0.1, seeds).steps.sum())) / steps[0]

    joint, table = baselines.pairs(arrays)
    shares = np.random.default_rng(0).multinomial(100_000, joint, 256) / 1e5
    with jax.enable_x64(True):
        plain = jax.jit(jax.vmap(baselines.plain_descent, (None, 0, 0)))
        plain(table, shares, np.ones(256))
        lanes = table, shares, grid.repeat(seeds)
        theirs = seconds(lambda: steps.append(np.sum(np.array(plain(*lanes)[1])))) / steps[1]
    return [
        f"{epsilons} x {seeds}",
        f"{ours * 1e9:.0f}",
        f"{theirs * 1e9:.0f}",
        f"{theirs / ours:.1f}",
    ]


def report(seed: int) -> str:
    counts = [in_new_process(many_trials, count, seed) for count in (100_000, 1_000_000)]
    header = ["Descent: epsilons x seeds", "ns a useful step", "plain vmap", "ratio"]
    return text.Report(
        throughput(seed),
        text.Grid(["trials", "seconds", "process peak, GB"], counts),
        text.Grid(header, [descent(epsilons, seed) for epsilons in (4, 32, 256)]),
    )
