import os
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from jaxrules import make_task, read_store, sweep
from jaxrules.cli import main
from tests.experiments.tasks import DOMAIN, REALISABLE, RULES, TARGET

PROMISE = "--epsilons 0.1 0.05 --deltas 0.1"


@pytest.fixture
def task_file(tmp_path):
    np.savez(tmp_path / "task.npz", domain=DOMAIN, target=TARGET, rules=RULES)
    return tmp_path / "task.npz"


def run(capsys, line, *more):
    try:
        status = main([*line.split(), *map(str, more)])
    except SystemExit as stop:
        status = stop.code
    return status, *capsys.readouterr()


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("mixture --rules 3 --labels 2 --epsilons 0.1", "15,462"),
        ("mixture --rules 3 --labels 2 --epsilons 0.1 --rate paper --loss quadratic", "44,703"),
        ("decision-list --rules 3 --variables 10 --labels 2 --epsilons 0.1", "986,597"),
        ("acceptor --states 3 --letters 2 --length 10 --epsilons 0.1", "2,869,886"),
        ("finite --hypotheses 1000 --examples 2120", "0.0999841"),
    ],
)
def test_bounds(capsys, line, answer):
    status, out, _ = run(capsys, f"bounds {line} --deltas 0.05")
    assert (status, out.split()[-1]) == (0, answer)


def test_the_estimate_is_shown_beside_the_theorems_size(capsys):
    _, out, _ = run(capsys, "bounds mixture --rules 8 --labels 2 --epsilons 0.01 --deltas 0.1")
    assert "estimate (no guarantee)" in out
    assert out.split()[-2:] == ["601", "995,249"]


def test_sweep_takes_several_solvers_a_distance_and_noise(capsys):
    line = f"sweep {PROMISE} --seeds 4 --task hard --points 6 --rules 3 --noise 0.5"
    status, out, _ = run(capsys, line, "--solver", "newton", "em", "--distance", "hellinger")
    task, solvers = make_task("hard", 6, 3, noise=0.5), {"newton": "newton", "em": "em"}
    expected = sweep(task, [0.1, 0.05], 0.1, 4, solver=solvers, distance="hellinger")
    assert (status, out) == (0, f"{expected.summary()}\n")
    assert "median examples" in run(capsys, line, "--stop", "certified")[1]


def test_sweep_prints_the_summary_and_fills_the_store(capsys, task_file, tmp_path):
    line = f"sweep {PROMISE} --seeds 20:40 --task"
    status, out, _ = run(capsys, line, task_file, "--store", tmp_path / "store")
    assert (status, out) == (0, f"{sweep(REALISABLE, [0.1, 0.05], 0.1, range(20, 40))}\n")
    assert len(read_store(tmp_path / "store")["seed"]) == 40


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required: command"),
        ("sweep --epsilons 2 --deltas 0.1", "epsilons must lie in"),
        (f"sweep {PROMISE} --seeds many", "--seeds"),
        (f"sweep {PROMISE} --seeds 100000000000000", "range of seeds at a time"),
        (f"sweep {PROMISE} --task nothing", "--task must be"),
        (f"sweep {PROMISE} --task {__file__}", "not an .npz"),
        (f"sweep {PROMISE} --store {__file__}", "must be a directory"),
        (f"sweep {PROMISE} --csv {__file__}", "must be a new file"),
        (f"sweep {PROMISE} --hosts 2", "--coordinator"),
        ("bounds mixture --rules 3 --labels 1 --epsilons 0.1 --deltas 0.1", "labels"),
    ],
)
def test_bad_input_gets_one_line(capsys, line, cause):
    status, out, error = run(capsys, line)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert cause in error


def test_two_hosts_of_three_devices_give_what_one_device_gives(task_file, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    line = f"-m jaxrules sweep {PROMISE} --seeds 19 --hosts 2 --coordinator {coordinator}"
    command = [sys.executable, *line.split(), "--task", task_file, "--store", tmp_path / "store"]
    command += ["--csv", tmp_path / "trials.csv"]
    settings = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    settings |= {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    hosts = [
        subprocess.Popen([*command, "--host-id", host], stdout=subprocess.PIPE, env=settings)
        for host in "01"
    ]
    try:
        printed = [host.communicate(timeout=200)[0].decode() for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0]
    assert ["38 trials" in text for text in printed] == [True, False]
    alone = sweep(REALISABLE, [0.1, 0.05], 0.1, 20).excess[:, 0, :19]
    assert_allclose(pd.read_csv(tmp_path / "trials.csv").excess, alone.ravel(), atol=1e-12)
    assert_allclose(read_store(tmp_path / "store")["excess"], alone[::-1].ravel(), atol=1e-12)


def test_the_command_keeps_its_programs_in_a_private_cache(tmp_path):
    np.save(tmp_path / "table.npy", [[0.8, 0.2], [0.3, 0.8]])
    settings = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    command = [sys.executable, "-m", "jaxrules", "fit", tmp_path / "table.npy"]
    subprocess.run(command, env=settings | {"XDG_CACHE_HOME": str(tmp_path)}, check=True)
    assert any((tmp_path / "jaxrules").iterdir())
    assert os.name == "nt" or (tmp_path / "jaxrules").stat().st_mode & 0o077 == 0
