"""Real-valued inputs that are read as counts."""

import numpy as np
import pytest

from hyperntm.encodings.cgp.counts import infer_count_inputs


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("mean", "deviation"), [(0, 10), (5.5, 2.87), (-3, 0.5)])
def test_a_normalised_count_is_recovered_beyond_the_sample(mean, deviation, dtype):
    def normalise(counts):
        return np.append((np.array(counts) - mean) / deviation, 0).astype(dtype)

    (count_input,) = infer_count_inputs(normalise([1, 2, 3, 5, 6, 10, 3])[:, None])
    assert count_input.decode_counts(normalise([1, 4, 40, 300])).tolist() == [1, 4, 40, 255, 0]


def test_only_evenly_spaced_channels_are_counts():
    rng = np.random.default_rng(0)
    columns = [
        rng.random(200),
        rng.choice([0.1, 0.2, 0.45], 200),
        rng.choice([0, 0.5], 200),
        rng.integers(0, 5, 200),
    ]
    assert infer_count_inputs(np.column_stack(columns)) == ((3, 1, 1),)
