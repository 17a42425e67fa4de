import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxrules
from jaxrules.cli import tables
from scripts import baselines
from tests import oracles
from tests.oracles import A_WEIGHTS, A
from tests.test_cli import run

FRAME = pd.DataFrame(A, columns=["a", "b"])
PROBS, LABELS = oracles.classifiers(np.random.default_rng(3), 40, 3)
SEEN = np.arange(10) % 3 > 0
POSITIVES = FRAME.where(np.stack([SEEN, SEEN], 1), 1 - FRAME)


@pytest.fixture
def command(capsys, tmp_path):
    def fit(content, flags=""):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run(capsys, "fit", path, *flags.split())

    return fit


@pytest.fixture
def saved(command, tmp_path):
    def fit(content, flags=""):
        status, _, error = command(content, f"{flags} --save {tmp_path / 'fit.npz'}")
        assert (status, error) == (0, "")
        return jaxrules.load(tmp_path / "fit.npz")

    return fit


def test_the_summary_has_the_perplexity_and_the_weights_go_to_a_file(command, tmp_path):
    status, out, _ = command(FRAME, f"--csv {tmp_path / 'weights.csv'}")
    assert (status, "a     0.666667" in out) == (0, True)
    assert f"Perplexity: {0.6**-0.6 * 0.4**-0.4:.6g} " in out
    written = pd.read_csv(tmp_path / "weights.csv", index_col="rule")
    assert written.weight.to_dict() == pytest.approx({"a": 2 / 3, "b": 1 / 3})
    assert_allclose(written.own_loss, -np.log(A).mean(0))
    assert "must be a new file" in command(FRAME, f"--save {tmp_path / 'weights.csv'}")[2]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (FRAME.to_csv(), ""),
        (np.log(FRAME), "--log"),
        (np.log10(FRAME), "--log10"),
        ("a,n,b\n0.8,6,0.2\n0.2,4,0.8\n", "--count-column n"),
        ("a,n,b\n0.8,0.3,0.2\n0.2,0.2,0.8\n", "--weight-column n"),
        (FRAME.assign(id=range(10), word="to, or").to_csv(sep="\t"), "--ignore id --ignore word"),
        (FRAME.to_csv(sep="|"), "--separator |"),
        (FRAME.to_csv(sep="\t", decimal=",").encode("utf-16"), "--encoding utf-16 --decimal ,"),
        (POSITIVES.assign(y=SEEN), "--label y"),
        (POSITIVES.assign(y=np.where(SEEN, 1.0, -1.0)), "--label y"),
        (POSITIVES.assign(y=np.where(SEEN, "Yes", "No")), "--label y"),
        (POSITIVES.assign(y=np.where(SEEN, "ham", "spam")), "--label y --classes spam ham"),
    ],
)
def test_every_form_of_one_table_gives_one_fit(saved, content, flags):
    fit = saved(content, flags)
    assert fit.to_dict() == pytest.approx(dict(zip("ab", A_WEIGHTS, strict=True)))
    assert fit.loss == pytest.approx(-0.6 * np.log(0.6) - 0.4 * np.log(0.4))


def test_the_columns_may_name_the_positive_class(saved):
    fit = saved(POSITIVES.add_suffix("_ham").assign(y=np.where(SEEN, "ham", "spam")), "--label y")
    assert fit.classes.tolist() == ["spam", "ham"]
    assert_allclose(fit.weights, A_WEIGHTS)


@pytest.mark.parametrize("classes", [["home", "draw", "away"], [1, 0, -1]])
def test_columns_for_every_class_are_grouped_by_rule(saved, classes):
    names = [f"{rule}_{str(label).title()}" for rule in ("a", "b.2", "c") for label in classes]
    frame = pd.DataFrame(PROBS.reshape(40, 9), columns=names).iloc[:, [2, 3, 8, 1, 0, 5, 4, 6, 7]]
    fit = saved(frame.assign(y=np.array(classes)[LABELS]), "--label y")
    assert fit.names == ("a", "b.2", "c")
    assert_allclose(fit.weights, baselines.slsqp(oracles.seen(PROBS, LABELS)), atol=1e-6)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (np.log(FRAME), "", "without --log or --log10"),
        (FRAME.reset_index(), "", "--ignore 'index'"),
        (np.log(FRAME).assign(site=[71, 5, 903, 12, 40] * 2), "--log", "--ignore 'site'"),
        (FRAME.assign(Weight=0.1), "", "--weight-column"),
        (FRAME.assign(year=2024), "", "--ignore 'year'"),
        (FRAME.assign(word="the"), "", "--ignore 'word'"),
        (FRAME.reset_index().to_csv(header=False, index=False), "", "--ignore '1'"),
        ("3,4,5\n0.1,0.2,0.3\n", "", "--header or --no-header"),
        (FRAME.to_csv() + "Total,5.6,4.4\n", "", "line 12 is a summary"),
        (FRAME.to_csv(index=False) + "5.6,4.4\n", "", "line 12 is a summary"),
        ("Results,\n0.1,0.2\n", "", "If the line is a title"),
        ("a,é\n0.1,0.2\n".encode("cp1252"), "", "--encoding"),
        ("0.1,0.2\n".encode("utf-16-le"), "", "--encoding"),
        (FRAME, "--encoding klingon", "klingon"),
        (FRAME, "--label y", "no column named 'y'"),
        (FRAME, "--classes no yes", "needs --label"),
        (FRAME.assign(y=["yes", ""] * 5), "--label y", "line 3 has no label"),
        (FRAME.assign(y=["ham", "spam"] * 5), "--label y", "Give --classes"),
        (POSITIVES.add_suffix("_no").assign(y=["yes", "no"] * 5), "--label y", "Give --classes"),
        (FRAME.assign(y=[0, 1, 2, 1, 0] * 2), "--label y", "a column for each of the classes"),
    ],
)
def test_what_could_be_misread_gets_one_line(command, content, flags, cause):
    status, out, error = command(content, flags)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert cause in error


def test_an_array_with_row_numbers_is_read_with_a_warning(tmp_path):
    np.save(tmp_path / "table.npy", FRAME.reset_index().to_numpy())
    with pytest.warns(UserWarning, match="column 0, from 0, is read as a rule"):
        tables.read(str(tmp_path / "table.npy"))
