"""The CUDA kernels as the compiler makes them. It needs no card."""

import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from splatween.pipelines.splats.cuda import driver
from splatween.pipelines.splats.cuda.back_end import KERNELS, CudaBackEnd
from splatween.pipelines.splats.cuda.compiling import OLDEST, assembled, ptx_of
from splatween.pipelines.splats.cuda.kernel import Reals, in_blocks_of
from splatween.pipelines.splats.cuda.warps import cuda
from splatween.pipelines.splats.self_check import errors, fault_of, trial_scene
from tests.pipelines.splats.cards import OnACard
from tests.pipelines.splats.emulator import Emulator

pytest.importorskip("numba_cuda_mlir")
bindings = pytest.importorskip("cuda.bindings.driver")
CAPABILITIES = (7, 5), (8, 6), (9, 0)


@pytest.fixture(scope="module")
def compiled():
    return {capability: {kernel: ptx_of(kernel, capability) for kernel in KERNELS} for capability in CAPABILITIES}


@pytest.fixture(scope="module")
def emulate(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("The emulator needs a C compiler.")
    return lambda ptx_by_kernel: Emulator(ptx_by_kernel, tmp_path_factory.mktemp("kernels"))


@pytest.fixture(scope="module")
def emulator(emulate, compiled):
    return emulate(compiled[OLDEST])


@pytest.fixture
def card(emulator):
    torch.use_deterministic_algorithms(True)  # which fills new memory with NaN
    yield emulator
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("capability", CAPABILITIES, ids=str)
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_a_kernel_compiles_to_single_precision_with_no_calls_or_stack(compiled, kernel, capability):
    ptx = compiled[capability][kernel]
    assert ".target sm_{}{}".format(*capability) in ptx
    assert not re.search(r"\.f64|\.local|\bcall\b|atom\S*\.cas|\b(ld|st|atom)\.(?!global|shared|param)", ptx)


@pytest.mark.parametrize("capability", [*CAPABILITIES, (8, 9), (12, 0)], ids=str)
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_a_kernels_machine_code_stays_in_registers(compiled, kernel, capability):
    cubin, entry, log = assembled(compiled[OLDEST][kernel], capability)
    assert cubin.startswith(b"\x7fELF") and entry.encode() in cubin
    assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in log
    assert int(re.search(r"(\d+) registers", log)[1]) <= 128
    assert int(re.search(r"(\d+) bytes smem", log)[1]) <= 48 * 1024  # what every card allows unasked


class TestInTheEmulator(OnACard):
    def test_the_order_of_threads_and_blocks_does_not_matter(self, card, monkeypatch):
        monkeypatch.setattr(card, "backwards", True)
        assert max(errors(CudaBackEnd(card), *trial_scene()).values()) < 0.01


def test_the_driver_is_given_each_kernels_machine_code_and_its_arguments(compiled, emulator, monkeypatch):
    fine, loaded = bindings.CUresult.CUDA_SUCCESS, []

    def function_in(module, entry):
        assert module.startswith(b"\x7fELF") and entry in module
        loaded.append(entry)
        return fine, next(kernel for kernel, ptx in compiled[OLDEST].items() if f".entry {entry.decode()}(" in ptx)

    def launch(kernel, *given):
        blocks, *shape, stream, arguments, extra = given
        assert (shape, int(stream), extra) == ([1, 1, kernel.threads, 1, 1, 0], 77, 0)
        emulator.run(kernel, blocks, arguments, [(1, 1 << 62)])
        return (fine,)

    stream = SimpleNamespace(cuda_stream=77)
    answers = {"synchronize": None, "current_device": 0, "current_stream": stream, "get_device_capability": (8, 6)}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(driver, "ptx_of", compiled[OLDEST].get)
    monkeypatch.setattr(driver, "_functions", driver._functions.__wrapped__)
    monkeypatch.setattr(bindings, "cuModuleLoadData", lambda code: (fine, code))
    monkeypatch.setattr(bindings, "cuModuleGetFunction", function_in)
    monkeypatch.setattr(bindings, "cuLaunchKernel", launch)
    driver.DriverCard()
    monkeypatch.setattr(driver, "ptx_of", None)  # the second time, the code comes from the cache
    card = driver.DriverCard()
    card.device = emulator.device
    assert fault_of(CudaBackEnd(card)) == "" and len(loaded) == 2 * len(KERNELS)
    monkeypatch.setattr(bindings, "cuModuleLoadData", lambda _: (bindings.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None))
    with pytest.raises(RuntimeError, match="OUT_OF_MEMORY"):
        driver.DriverCard()


@in_blocks_of(32)
def _racing(values: Reals) -> None:
    held = cuda.shared.array(32, np.float32)
    held[cuda.threadIdx.x] = values[cuda.threadIdx.x]
    values[cuda.threadIdx.x] = held[0]


def test_the_emulator_finds_races_and_stray_accesses(emulate):
    card = emulate({_racing: ptx_of(_racing)})
    with pytest.raises(AssertionError, match="race"):
        card.launch(_racing, 1, torch.zeros(32))
    with pytest.raises(AssertionError, match="outside"):
        card.launch(_racing, 1, torch.zeros(1))
