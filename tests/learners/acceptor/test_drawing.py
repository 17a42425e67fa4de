import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from jaxrules import DFA, Acceptor, AcceptorFit

NASTY = ('a" -> b; "', "\\N\\", "<b>&lt;", "x\ny")


def fit_of(rule):
    return AcceptorFit(
        rule, ("a", "b"), np.array(["no", "yes"]), "gradient", 0, 1, "log", (), 1, 0, 0
    )


def test_faint_moves_and_the_states_behind_them_are_left_out():
    moves = [[[0.3, 0.69, 0.01], [1, 0, 0]], [[0, 1, 0], [0, 1, 0]], [[0, 0, 1], [0, 0, 1]]]
    fit = fit_of(Acceptor(moves, [0.1, 0.8, 0.5]))
    assert [line.strip() for line in fit.draw().splitlines()[4:-1]] == [
        r'0 [label="q0\nno (0.90)"]',
        '0 -> 0 [label="a (0.30), b"]',
        '0 -> 1 [label="a (0.69)"]',
        r'1 [label="q1\nyes (0.80)"]',
        '1 -> 1 [label="a, b"]',
    ]
    assert "0 -> 2" in fit.draw(threshold=0.01)
    dfa = fit.nearest_dfa()
    assert (dfa.table.tolist(), dfa.labels.tolist()) == ([[1, 0], [1, 1]], ["no", "yes"])


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is absent")
def test_users_text_stays_text():
    dfa = DFA(np.array([[0, 1, 2, 3]] * 4), np.array(NASTY), NASTY)
    picture = ElementTree.fromstring(dfa._repr_svg_())
    texts = {node.text.replace("\xa0", " ") for node in picture.iterfind(".//{*}text")}
    assert texts == {"q0", "q1", "q2", "q3", *NASTY[:3], r"x\ny"}


def test_without_graphviz_a_notebook_shows_the_source(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    drawing = fit_of(Acceptor.from_dfa([[0, 0]], {0})).draw()
    assert drawing._repr_svg_() is None
    assert repr(drawing).startswith("digraph {\n")
    with pytest.raises(FileNotFoundError, match="Graphviz"):
        drawing.svg()
