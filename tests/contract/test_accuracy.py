import math

import numpy as np
import pytest

from speechbench.contract.accuracy import relative_error, relative_errors
from speechbench.contract.errors import Mismatch


def test_one_small_wrong_item_does_not_hide_in_a_large_batch():
    right = np.ones((1000, 8))
    right[3] *= 0.01
    got = right.copy()
    got[3] *= 1.5
    assert relative_error(got, right) < 1e-3
    assert relative_error(got, right, per_item=True) == pytest.approx(0.5)


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_value_that_is_not_finite_is_infinitely_wrong(value):
    assert relative_error(np.array([1.0, value]), np.ones(2), per_item=True) == math.inf


def test_phase_counts_in_a_complex_output():
    assert relative_error(np.array([1j]), np.array([1 + 0j])) == pytest.approx(2**0.5)


@pytest.mark.parametrize("answer", [{}, {"loss": np.ones(1)}, {"loss": np.ones((2, 1))}])
def test_shapes_are_checked_before_values(answer):
    with pytest.raises(Mismatch):
        relative_errors(answer, {"loss": np.ones(2)})
