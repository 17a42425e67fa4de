import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxrules import Descent, LogProblem, make_task
from jaxrules.cli import compare, tables
from tests.test_cli import run

TABLE = np.array([[0.8, 0.2]] * 6 + [[0.2, 0.8]] * 4)


@pytest.fixture
def race(monkeypatch, capsys):
    """Runs the command up to the race, and returns what it passed to `compare`."""

    class Started(Exception):
        pass

    def start(problem, solvers, **settings):
        raise Started(problem, solvers, settings)

    def arguments(*line):
        with pytest.raises(Started) as started:
            run(capsys, *line)
        return started.value.args

    monkeypatch.setattr(compare, "compare", start)
    return arguments


def test_a_table_is_raced(capsys, tmp_path):
    pd.DataFrame(TABLE, columns=["a", "b"]).to_csv(tmp_path / "table.csv")
    line = "compare --solvers em --tol 1e-4 --likelihoods"
    status, out, _ = run(capsys, line, tmp_path / "table.csv", "--csv", tmp_path / "race.csv")

    weights, steps = np.full(2, 0.5), 0
    while np.log((ratios := (TABLE / (TABLE @ weights)[:, None]).mean(0)).max()) > 1e-4:
        weights, steps = weights * ratios, steps + 1
    assert (status, out.splitlines()[-1].split()[:3]) == (0, ["em", "1/1", str(steps)])
    assert "10 examples, 2 rules from 'a' to 'b'" in out
    assert pd.read_csv(tmp_path / "race.csv").steps.tolist() == [steps]


def test_a_task_is_raced_on_its_population_in_float64(race):
    line = "compare --task boundary --rules 3 --labels 4 --solvers sgd descent-adaptive"
    problem, solvers, settings = race(f"{line} --epsilon 0.3 --max-steps 7 --learning-rates 1 2")
    task = make_task("boundary", rules=3, labels=4)
    assert_array_equal(problem.likelihoods, task.rules.swapaxes(1, 2).reshape(-1, 3))
    assert_allclose(problem.sample_weight, (task.domain[:, None] * task.target).ravel(), 1e-12)
    assert list(solvers) == ["sgd", "descent-adaptive"]
    assert vars(solvers["descent-adaptive"]) == vars(Descent(0.3, 4, step="adaptive"))
    assert settings == {"tol": 1e-6, "measure": "gap", "max_steps": 7, "learning_rates": [1, 2]}
    assert not isinstance(race("compare --loss quadratic")[0], LogProblem)


def test_a_column_can_hold_sample_weights(race, tmp_path):
    (tmp_path / "t.csv").write_text("a,n,b\n0.8,6,0.2\n0.2,4,0.8\n")
    problem, *_ = race("compare --weight-column n --likelihoods", tmp_path / "t.csv")
    assert_array_equal(problem.likelihoods, [[0.8, 0.2], [0.2, 0.8]])
    assert_allclose(problem.sample_weight, [0.6, 0.4])


def test_a_batch_of_log_likelihoods_does_not_underflow(race, tmp_path):
    np.save(tmp_path / "batch.npy", [np.log(TABLE) - 800, np.log(TABLE[::-1])])
    problems, solvers, _ = race("compare --log-likelihoods", tmp_path / "batch.npy")
    assert_allclose([problem.likelihoods for problem in problems], [TABLE / 0.8, TABLE[::-1] / 0.8])
    assert solvers is None


@pytest.mark.parametrize(
    ("text", "options", "names"),
    [
        ("0.5,0.25\n1e-3,1", {}, None),
        ("\ufeffa,b\r\n\r\n0.5, 0.25\r\n1E-3, 1\r\n,\r\n", {}, ["a", "b"]),
        ('"","a; b","c,d"\n"x",0.5,0.25\n"y",0.001,1\n', {}, ["a; b", "c,d"]),
        ("\t0\t1\n0\t0.5\t0.25\n1\t0.001\t1\n", {}, ["0", "1"]),
        ("# a b\n0.5,0.25,\n0.001,1,\n", {}, None),
        ("a,b\n0.5,0.25,\n0.001,1,\n", {}, ["a", "b"]),
        ("  0.5   0.25 \n0.001      1\n", {}, None),
        ("a;b\n0,5;0,25\n0,001;1\n", {"decimal": ","}, ["a", "b"]),
        ('"0,5","0,25"\n"0,001",1\n', {"decimal": ","}, None),
        ("0,1\n0.5,0.25\n0.001,1\n", {"header": True}, ["0", "1"]),
    ],
)
@pytest.mark.parametrize(("name", "pack"), [("t.csv", bytes), ("t.csv.gz", gzip.compress)])
def test_text_as_programs_write_it(tmp_path, text, options, names, name, pack):
    (tmp_path / name).write_bytes(pack(text.encode()))
    table = tables.read(str(tmp_path / name), **options)
    assert (table.values.tolist(), table.names) == ([[0.5, 0.25], [0.001, 1]], names)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b"", "", "holds no numbers"),
        (b"a,b\n", "", "holds no numbers"),
        (b"a,b\n1,2\n\n3\n1,2", "", "line 4, column b: '' is not a number"),
        (b"# note\n\na,b\n1,2,3\n", "", "line 3 gives column 3 no name"),
        (b"a,b\n,1\n", "", "line 2, column a: '' is not a number"),
        (b",0.5\n0.2,0.3\n", "", "--header or --no-header"),
        (b"1,1\n#N/A,1\n", "", "'#N/A' is not a number"),
        (b"0.5,x\n1,2\n", "", "give --header"),
        (b"0,1\n0.5,0.5\n", "", "--header or --no-header"),
        (b"0,5;0,5\n", "", "give --decimal ,"),
        (b"1.234,5;1\n", "--decimal ,", "'1.234,5' is not a number"),
        (b"id,a\n1,0.5\n2,0.5\n3,0.5\n", "", "column id counts the rows"),
        ("a,b\n1,2\n".encode("utf-16"), "", "UTF-8"),
        (b"-1,-2\n", "", "without --log-likelihoods"),
        (b"1,1\n1,nan\n", "", "nan at row 1, column 1"),
        (b"1,1\n", "--weight-column n", "no column named 'n'"),
        (b"1,1\n", "--rules 3", "--rules does not apply"),
        (b"1,1\n", "--loss quadratic", "only log loss"),
        (b"1,1\n", "--solvers descent --labels 1", "at least 2"),
        (b"1,1\n", "--epsilon 0.1", "only to descent"),
        (b"1,1\n", "--solvers simplex", "descent-adaptive"),
    ],
)
def test_bad_input_gets_one_line(capsys, tmp_path, content, flags, cause):
    (tmp_path / "t.csv").write_bytes(content)
    status, out, error = run(capsys, f"compare {flags} --likelihoods", tmp_path / "t.csv")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert cause in error


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.ones(3), "shape (3,)"), (np.array([{}]), "allow_pickle"), (np.ones((2, 2)) * 1j, "real")],
)
def test_an_unfit_array_is_refused(capsys, tmp_path, array, cause):
    np.save(tmp_path / "t.npy", array)
    status, _, error = run(capsys, "compare --likelihoods", tmp_path / "t.npy")
    assert (status, cause in error) == (2, True)
