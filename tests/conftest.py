import os
from pathlib import Path

# Each worker has one core, on which BLAS's spinning threads would take ten times as long.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest
import sigmafit as sf
from sigmafit import _core

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(params=sf.info()["kernels"])
def kernel(request):
    """Runs a test under each kernel that this machine can run."""
    before = sf.info()["kernel"]
    _core.use_kernel(request.param)
    yield request.param
    _core.use_kernel(before)


@pytest.fixture
def rng():
    return np.random.default_rng(20240229)


@pytest.fixture
def public_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA
