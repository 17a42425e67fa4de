"""Measures jaxrules beside its peers, on JAX's default backend. Absent peers are skipped."""

import argparse
import importlib
import pathlib
import pkgutil

import jax
import scipy

from jaxrules import machine


def main() -> None:
    directory = pathlib.Path(__file__).with_name("benchmarks")
    topics = [module.name for module in pkgutil.iter_modules([str(directory)])]
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(topics)} (default: all)")
    parser.add_argument("--seed", type=int, default=0, help="of the inputs (default: 0)")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(topics):
        parser.error(f"there is no topic {min(unknown)!r}")

    device = f"{jax.devices()[0].device_kind} with {machine.cores()} cores"
    print(f"jax {jax.__version__} on {device}, SciPy {scipy.__version__}. Times are in seconds.")
    for topic in options.topics or topics:
        print(f"\n# {topic}\n", flush=True)
        print(importlib.import_module(f"benchmarks.{topic}").report(options.seed), flush=True)


if __name__ == "__main__":
    main()
