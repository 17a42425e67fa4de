import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxrules.data import weights


def test_relative_weights_are_worth_their_effective_sample_size():
    relative, counts = np.array([0.5, 1.5, 0.0, 1.0]), np.array([3, 1, 5, 2])
    repeated = np.repeat(relative, counts)
    kish = repeated.sum() ** 2 / (repeated**2).sum()
    given = weights.read(relative, counts, 4)
    assert_allclose(given.shares(), [0.3, 0.3, 0, 0.4])
    assert_allclose(given.evidence(), kish * given.shares())


@pytest.mark.parametrize("scale", [1e-300, 0.1, 1 / 3, 10.5, 1e300])
def test_scale_changes_no_bit_of_the_evidence(scale):
    relative = np.array([0.5, 1.5, 9.5, 3.5])
    found, expected = (weights.read(s * relative, None, 4).evidence() for s in (scale, 1))
    assert_array_equal(found, expected)


def test_counts_and_masks_are_taken_as_they_are():
    assert weights.read(None, [300, 100.5], 2).evidence().tolist() == [300, 100.5]
    assert weights.read([0, 5, 5], None, 3).evidence().tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("sample_weight", "counts", "message"),
    [
        (None, [1, -1], "counts .* row 1"),
        (None, [1], "counts must have one entry per example"),
        (None, [1, 1e300], "counts must be at most"),
        ([1, 0], [0, 1], "both be positive"),
    ],
)
def test_bad_weights_are_named(sample_weight, counts, message):
    with pytest.raises(ValueError, match=message):
        weights.read(sample_weight, counts, 2)
