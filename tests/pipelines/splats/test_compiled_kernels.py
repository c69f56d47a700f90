"""The CUDA kernels as the compiler makes them. It needs no card, once it is told which one to assume."""

import re
import shutil

import numpy as np
import pytest
import torch

from splatween.pipelines.splats.cuda.back_end import KERNELS, CudaBackEnd
from splatween.pipelines.splats.cuda.compiling import assembled, ptx_of
from splatween.pipelines.splats.cuda.kernel import Reals, in_blocks_of
from splatween.pipelines.splats.cuda.warps import cuda
from splatween.pipelines.splats.self_check import errors, trial_scene
from tests.pipelines.splats.cards import OnACard
from tests.pipelines.splats.emulator import Emulator

tools = pytest.importorskip("numba_cuda_mlir.tools")
CAPABILITIES = (7, 5), (8, 6), (9, 0)


@pytest.fixture(scope="module", autouse=True)
def _assume_a_card():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tools, "get_gpu_compute_capability", lambda kind=str: (7, 5) if kind is tuple else "sm_75")
        yield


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
    return emulate(compiled[9, 0])


@pytest.fixture
def card(emulator):
    torch.use_deterministic_algorithms(True)  # which fills new memory with NaN
    yield emulator
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("capability", CAPABILITIES, ids=str)
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_a_kernel_stays_in_registers_and_single_precision(compiled, kernel, capability):
    ptx = compiled[capability][kernel]
    assert ".target sm_{}{}".format(*capability) in ptx
    assert not re.search(r"\.f64|\.local|\bcall\b|atom\S*\.cas|\b(ld|st|atom)\.(?!global|shared|param)", ptx)
    cubin, entry, log = assembled(ptx, capability)
    assert cubin.startswith(b"\x7fELF") and entry.encode() in cubin
    assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in log
    assert int(re.search(r"(\d+) registers", log)[1]) <= 128
    assert int(re.search(r"(\d+) bytes smem", log)[1]) <= 48 * 1024  # what every card allows unasked


class TestInTheEmulator(OnACard):
    def test_the_order_of_threads_and_blocks_does_not_matter(self, card, monkeypatch):
        monkeypatch.setattr(card, "backwards", True)
        assert max(errors(CudaBackEnd(card), *trial_scene()).values()) < 0.01


@in_blocks_of(32)
def _racing(values: Reals) -> None:
    held = cuda.shared.array(32, np.float32)
    held[cuda.threadIdx.x] = values[cuda.threadIdx.x]
    values[cuda.threadIdx.x] = held[0]


def test_the_emulator_finds_races_and_stray_accesses(emulate):
    card = emulate({_racing: ptx_of(_racing, (9, 0))})
    with pytest.raises(AssertionError, match="race"):
        card.launch(_racing, 1, torch.zeros(32))
    with pytest.raises(AssertionError, match="outside"):
        card.launch(_racing, 1, torch.zeros(1))
