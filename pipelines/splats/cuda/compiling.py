"""Compiles the kernels to machine code with NVIDIA's pip wheels, so that a driver is all that the computer needs."""

import re
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple
from unittest.mock import patch

from .kernel import POINTER, Kernel
from .porting import Port

OLDEST = 7, 5  # every card gets this one's PTX, which the tests run; the assembler fits it to the card

# The compiler ignores `fastmath` for cards before Blackwell. These are good to two units in the last place.
_EXACT = re.compile(r"\b(div|rcp|sqrt|ex2)\.(?:rn|approx)\.f32\b")
_INLINED = re.compile(r"^\.visible \.func[^;{]*\{$.*?^\}$", re.MULTILINE | re.DOTALL)  # left behind, and never called


class Compiled(NamedTuple):
    cubin: bytes
    entry: str
    log: str  # the assembler's account of registers and spills


def ptx_of(kernel: Kernel, capability: tuple[int, int] = OLDEST) -> str:
    """The same with any card or none. Left alone, the compiler would build called functions for the one it finds."""
    cuda, tools, types = (import_module(f"numba_cuda_mlir.{name}") for name in ("cuda", "tools", "types"))

    def type_of(kind: str, length: int) -> Any:
        number = getattr(types, kind)
        return (
            types.CPointer(number) if length == POINTER else number if length == 1 else types.UniTuple(number, length)
        )

    signature = types.void(*(type_of(*each) for each in kernel.parameters))
    with patch.object(tools, "get_gpu_compute_capability", lambda kind=str: OLDEST if kind is tuple else "sm_75"):
        ptx, _ = cuda.compile_ptx(_port()(kernel.function), signature, cc=capability, launch_bounds=kernel.threads)
    return _EXACT.sub(r"\1.approx.ftz.f32", _INLINED.sub("", ptx))


def assembled(ptx: str, capability: tuple[int, int]) -> Compiled:
    """Done here, since a driver that is older than the wheels would refuse their PTX."""
    core = import_module("cuda.core")
    options = core.LinkerOptions(arch="sm_{}{}".format(*capability), verbose=True, no_cache=True)
    linker = core.Linker(core.ObjectCode.from_ptx(ptx.encode()), options=options)
    (entry,) = re.findall(r"\.entry (\w+)", ptx)
    return Compiled(bytes(linker.link("cubin").code), entry, linker.get_info_log())


@cache
def _port() -> Port:
    cuda = import_module("numba_cuda_mlir.cuda")
    return Port(cuda.jit(device=True, inline="never"), cuda=cuda)
