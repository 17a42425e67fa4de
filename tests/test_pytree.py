import dataclasses

import jax
import pytest

from jaxrules.pytree import Pytree, static


class Checked(Pytree):
    value: float
    name: str = static(default="a")

    def __post_init__(self):
        assert isinstance(self.value, float)


def test_static_fields_are_structure_and_others_are_named_leaves():
    [(path, leaf)] = jax.tree.leaves_with_path(Checked(1.0))
    assert (jax.tree_util.keystr(path), leaf) == (".value", 1.0)
    assert jax.tree.structure(Checked(1.0)) != jax.tree.structure(Checked(1.0, "b"))


def test_rebuilding_skips_the_constructor():
    assert jax.jit(lambda tree: tree)(Checked(1.0, "b")).name == "b"
    assert Checked(1.0).replace(value="anything").value == "anything"


def test_instances_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Checked(1.0).value = 2.0
    with pytest.raises(TypeError, match="no field 'valeu'"):
        Checked(1.0).replace(valeu=2.0)


@pytest.mark.compiler
def test_jit_tells_classes_with_equal_fields_apart():
    def make(number):
        class Numbered(Pytree):
            value: float

            def total(self):
                return self.value + number

        return Numbered(0.0)

    trees = [make(number) for number in range(60)]
    total = jax.jit(lambda tree: tree.total())
    assert jax.tree.structure(trees[0]) != jax.tree.structure(trees[1])
    assert [total(tree) for tree in trees] == list(range(60))
