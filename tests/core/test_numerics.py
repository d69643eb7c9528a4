"""The compiled product and the atomic write."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from mmcd._core.files import replace_atomically
from mmcd._core.products import multiply_dense

sizes = st.integers(1, 70)


@given(sizes, sizes, sizes, st.floats(0, 1))
def test_the_compiled_product_equals_numpys(rows, inner, columns, density):
    rng = np.random.default_rng(rows)
    left = rng.normal(size=(rows, inner)) * (rng.uniform(size=(rows, inner)) < density)
    right = rng.normal(size=(inner, columns))
    np.testing.assert_allclose(
        multiply_dense(sparse.csr_array(left), right), left @ right, atol=1e-4
    )


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (file := tmp_path / "table.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), replace_atomically(file) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
