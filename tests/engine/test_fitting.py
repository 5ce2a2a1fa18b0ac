"""What fits a machine, and what the user is warned of."""

import pytest

from cachepin.engine import install
from cachepin.engine.fitting import GB, Fit, ModelSize, fit
from cachepin.engine.setup_warnings import setup_warnings
from cachepin.errors import CachepinError

SIZE = ModelSize(weights=18 * GB, layers=48, trained_window=262_144, values_per_token=48 * 1024)


def test_layers_and_window_are_fitted_to_free_memory():
    assert fit(SIZE, 0, "f16", gpu_free=80 * GB, ram=64 * GB) == Fit(window=131_072, gpu_layers=49)
    assert fit(SIZE, 0, "f16", gpu_free=24 * GB, ram=64 * GB) == Fit(window=32_768, gpu_layers=49)
    assert fit(SIZE, 0, "q8_0", gpu_free=24 * GB, ram=64 * GB) == Fit(window=65_536, gpu_layers=49)
    assert fit(SIZE, 262_144, "f16", gpu_free=24 * GB, ram=64 * GB) == Fit(window=262_144, gpu_layers=25)


def test_a_model_that_cannot_fit_is_refused():
    with pytest.raises(CachepinError, match=r"needs about 21\.0 GB"):
        fit(SIZE, 0, "f16", gpu_free=0, ram=16 * GB)


def test_a_cpu_build_beside_a_gpu_is_warned_of(monkeypatch):
    monkeypatch.setattr(install, "gpu_kind", lambda: install.GpuKind.CUDA)
    (warning,) = setup_warnings(SIZE, SIZE.trained_window, gpu_layers=0, has_gpu_build=False)
    assert "-DGGML_CUDA=on" in warning


def test_a_cpu_build_without_a_gpu_is_not_warned_of(monkeypatch):
    monkeypatch.setattr(install, "gpu_kind", lambda: None)
    assert setup_warnings(SIZE, SIZE.trained_window, gpu_layers=0, has_gpu_build=False) == []
