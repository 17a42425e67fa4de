"""Test the PAC promise on a grid of trials."""

import argparse

import jax

from jaxrules import CertifiedTask, sweep
from jaxrules.cli import output, tasks
from jaxrules.experiments.truth import DISTANCES
from jaxrules.losses import LOSSES

_PASSED_ON = ("loss", "distance", "sample_sizes", "max_steps", "store", "chunk_size", "workers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--epsilons", type=float, nargs="+", required=True, metavar="E", help="promised excesses")
    add("--deltas", type=float, nargs="+", required=True, metavar="D", help="failure rates")
    add("--seeds", type=seeds, default=1000, help="a count, or START:STOP (default: 1000)")
    add("--sample-sizes", type=float, nargs="+", metavar="M", help="in place of the theorem's")
    add("--loss", choices=LOSSES, help="default: log")
    add("--distance", choices=DISTANCES, help="to judge by (default: the loss's own)")
    add(
        "--solver",
        nargs="+",
        metavar="NAME",
        help="such as newton (the default); several add an axis",
    )
    add("--stop", choices=["certified"], help="draw only until the examples prove the promise")
    add("--max-steps", type=int, metavar="N", help="for each trial")
    add("--store", metavar="DIRECTORY", help="keep finished trials here, and resume from them")
    output.add_arguments(parser, "trial")
    add("--chunk-size", type=int, metavar="N", help="trials that a thread runs at once")
    add("--workers", type=int, metavar="N", help="threads (default: one for each core)")
    tasks.add_arguments(parser)
    add = parser.add_argument_group("several hosts (give all three, on each)").add_argument
    add("--coordinator", metavar="ADDRESS:PORT", help="where host 0 listens")
    add("--hosts", type=int, metavar="N", help="how many take part")
    add("--host-id", type=int, metavar="I", help="from 0; only host 0 prints")


def seeds(text: str) -> int | range:
    return range(*map(int, text.split(":"))) if ":" in text else int(text)


def run(options: argparse.Namespace) -> str:
    _join_hosts(options.coordinator, options.hosts, options.host_id)
    settings = {name: getattr(options, name) for name in _PASSED_ON}
    names, task = options.solver or [None], tasks.read(options)
    settings["solver"] = dict(zip(names, names, strict=True)) if names[1:] else names[0]
    learner = CertifiedTask(task) if options.stop else task
    trials = sweep(learner, options.epsilons, options.deltas, options.seeds, **settings)
    if jax.process_index() > 0:
        return ""
    output.write(trials, options)
    return f"{trials.summary()}\n"


def _join_hosts(coordinator: str | None, hosts: int | None, host_id: int | None) -> None:
    if coordinator is None and hosts is None and host_id is None:
        return
    if coordinator is None or hosts is None or host_id not in range(hosts):
        raise ValueError("Give --coordinator, --hosts, and a --host-id from 0 to hosts - 1.")
    # Left to itself, the coordinator would listen on every interface.
    # Under Slurm, JAX's own detection would leave each task only one of its node's GPUs.
    jax.distributed.initialize(
        *(coordinator, hosts, host_id),
        coordinator_bind_address=coordinator,
        cluster_detection_method="deactivate",
    )
