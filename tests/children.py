"""Programs in a process of their own, which can hang, be interrupted, or have several devices."""

import os
import pathlib
import subprocess
import sys

ROOT = pathlib.Path(__file__).parents[1]


def start(program, *, devices=1, **options):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", program]
    return subprocess.Popen(command, cwd=ROOT, env=environment, text=True, **options)


def run(program, *, devices=1, timeout=200):
    with start(program, devices=devices) as child:
        try:
            assert child.wait(timeout) == 0
        finally:
            child.kill()
