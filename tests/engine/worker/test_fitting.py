"""What fits a machine, and what the user is warned of."""

import re
from dataclasses import replace

import pytest

from cachepin.engine.llama import library
from cachepin.engine.llama.context import Context, Shape
from cachepin.engine.llama.devices import find_gpus
from cachepin.engine.llama.measuring import Scales
from cachepin.engine.llama.model import close_model, open_model
from cachepin.engine.protocol import EngineSettings
from cachepin.engine.setup import install
from cachepin.engine.worker.fitting import GB, Geometry, Layout, Machine, Needs, explain, fit, room_for_the_cache
from cachepin.engine.worker.setup_warnings import setup_warnings
from cachepin.errors import CachepinError
from tests.support.needs import model_file

pytestmark = pytest.mark.engine
DENSE = Geometry(layers=48, trained_window=262_144, has_experts=False)
EXPERTS = DENSE._replace(has_experts=True)
SETTINGS = EngineSettings(model="", cache_folder="")


def measure(layout):
    """18 GB of weights, 16 of them experts, and 6 GB of f16 for 64K."""
    state = layout.window / 65_536 * {"f16": 6, "q8_0": 3.2, "q4_0": 1.7}[layout.kv_type]
    on_the_gpu = (18 + state - 16 * layout.cpu_expert_layers / 48) * layout.gpu_layers / 49
    return Needs(int(on_the_gpu * GB), int((18 + state - on_the_gpu) * GB))


@pytest.mark.parametrize(
    ("geometry", "machine", "expected"),
    [
        (DENSE, Machine(64 * GB, 80 * GB), Layout(131_072, "f16", 49)),
        (DENSE, Machine(64 * GB, 25 * GB), Layout(65_536, "f16", 49)),
        (DENSE, Machine(64 * GB, 22 * GB), Layout(65_536, "q8_0", 49)),
        (DENSE, Machine(64 * GB, 12 * GB), Layout(65_536, "q8_0", 26)),
        (EXPERTS, Machine(64 * GB, 12 * GB), Layout(65_536, "q8_0", 49, cpu_expert_layers=30)),
        (EXPERTS, Machine(64 * GB, 4 * GB), Layout(65_536, "q8_0", 32, cpu_expert_layers=48)),
        (DENSE, Machine(26 * GB), Layout(65_536, "q4_0")),
        (DENSE, Machine(25 * GB), Layout(32_768, "q4_0")),
        (DENSE, Machine(28 * GB, 28 * GB, is_one_pool=True), Layout(65_536, "q8_0", 49)),
    ],
)
def test_what_is_given_up_first(geometry, machine, expected):
    assert fit(geometry, SETTINGS, machine, measure) == expected


@pytest.mark.parametrize("ram", [28 * GB, 30 * GB, 32 * GB, 64 * GB])
def test_on_a_mac_the_model_and_the_cache_in_ram_fit_together(ram):
    settings = EngineSettings(model="", cache_folder="", ram_bytes=4 * GB)
    machine = Machine(ram, ram, is_one_pool=True)
    needs = measure(fit(DENSE, settings, machine, measure))
    cache = room_for_the_cache(settings, machine, needs)
    assert GB <= cache <= 4 * GB and needs.gpu + needs.host + cache <= 0.8 * ram


def test_the_users_choices_stand_and_a_model_that_cannot_fit_is_refused():
    chosen = EngineSettings(model="", cache_folder="", context=262_144, kv_type="f16", gpu_layers=7)
    assert fit(DENSE, chosen, Machine(64 * GB, 24 * GB), measure) == Layout(262_144, "f16", 7)
    with pytest.raises(CachepinError, match=r"needs 18\.4 GB"):
        fit(DENSE, SETTINGS, Machine(16 * GB), measure)


def test_the_user_is_told_what_was_chosen_and_warned(monkeypatch):
    layout = Layout(32_768, "q8_0", 49, cpu_expert_layers=30)
    said = " ".join(explain(layout, measure(layout), EXPERTS, SETTINGS))
    assert "since more would not fit" in said and "experts of 30 of 48 layers" in said
    monkeypatch.setattr(install, "gpu_kind", lambda: None)
    assert "small for Claude Code" in setup_warnings(DENSE, layout, has_gpu_build=True)[0]
    assert setup_warnings(DENSE, Layout(65_536, "f16"), has_gpu_build=False) == []
    monkeypatch.setattr(install, "gpu_kind", lambda: install.GpuKind.CUDA)
    assert "runs on the CPU" in setup_warnings(DENSE, Layout(65_536, "f16"), has_gpu_build=False)[0]


@pytest.mark.parametrize("name", ["geometry-hybrid", "geometry-window", "geometry-experts"])
@pytest.mark.parametrize("kv_type", ["f16", "q8_0"])
def test_predicted_memory_is_what_llama_cpp_then_allocates(name, kv_type):
    library.start()
    scales = Scales([model_file(name)], Shape(sequences=2, threads=1))
    layout = Layout(4096, kv_type)
    if find_gpus():
        layers = scales.geometry.layers
        layout = replace(
            layout, gpu_layers=layers // 2 + 1, cpu_expert_layers=scales.geometry.has_experts * (layers - 4)
        )
    predicted = scales.measure(layout)
    with library.listening() as log:
        model = open_model(model_file(name), layout)
        Context(model, layout, scales.shape).close()
    close_model(model)

    allocated = {"gpu": 0, "host": 0}
    for device, mib in re.findall(r"(\S+) +\w+ buffer size = +([\d.]+) MiB", "".join(log)):
        allocated["host" if re.search("CPU|Host", device) else "gpu"] += float(mib) * 2**20
    assert predicted.gpu == pytest.approx(allocated["gpu"], rel=0.05)
    assert predicted.host == pytest.approx(allocated["host"], rel=0.05)
