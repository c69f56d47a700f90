"""Launches compiled kernels through the CUDA driver, on torch's stream.

Numba's own launcher inspects every array on every call, and its cache does not notice a change in a called function.
"""

import ctypes
import struct
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from ... import cache as stage_cache
from .back_end import KERNELS
from .compiling import assembled, ptx_of
from .kernel import POINTER, Kernel


class Arguments:
    """A kernel's arguments as the driver takes them: the address of a list of addresses, one for each number."""

    def __init__(self, kernel: Kernel) -> None:
        self._lengths = [length for _, length in kernel.parameters]
        codes = "".join("Q" if length == POINTER else kind[0] * length for kind, length in kernel.parameters)
        self._layout = struct.Struct("".join(code if code == "Q" else code + "4x" for code in codes))
        self._values = (ctypes.c_uint64 * len(codes))()
        self._addresses = (ctypes.c_void_p * len(codes))(
            *(ctypes.addressof(self._values) + 8 * at for at in range(len(codes)))
        )

    def packed(self, arguments: Sequence[Any]) -> int:
        """Good until the next call."""
        numbers = []
        for length, value in zip(self._lengths, arguments, strict=True):
            numbers += [value.data_ptr()] if length == POINTER else [value] if length == 1 else value.tolist()
        self._layout.pack_into(self._values, 0, *numbers)
        return ctypes.addressof(self._addresses)


class DriverCard:
    """torch's current device and stream. For the thread that made it."""

    def __init__(self) -> None:
        driver = import_module("cuda.bindings.driver")
        torch.cuda.synchronize()  # which makes torch's context this thread's
        self.device = torch.device("cuda", torch.cuda.current_device())
        self._start, self._stream = driver.cuLaunchKernel, driver.CUstream(torch.cuda.current_stream().cuda_stream)
        self._loaded = {kernel: (function, Arguments(kernel)) for kernel, function in _functions(self.device).items()}

    def launch(self, kernel: Kernel, blocks: int, *arguments: Any) -> None:
        function, packer = self._loaded[kernel]
        _checked(
            self._start(function, blocks, 1, 1, kernel.threads, 1, 1, 0, self._stream, packer.packed(arguments), 0)
        )


@cache
def _functions(device: torch.device) -> dict[Kernel, Any]:
    driver = import_module("cuda.bindings.driver")
    code, functions = _machine_code(torch.cuda.get_device_capability(device)), {}
    for kernel in KERNELS:
        module = _checked(driver.cuModuleLoadData(code[kernel.name].tobytes()))
        functions[kernel] = _checked(driver.cuModuleGetFunction(module, code[f"{kernel.name} entry"].encode()))
    return functions


def _machine_code(capability: tuple[int, int]) -> dict[str, Any]:
    key = stage_cache.fingerprint(("kernels", capability, version("numba-cuda-mlir")))
    if (code := stage_cache.load(key)) is None:
        code = {}
        for kernel in KERNELS:
            cubin, entry, _ = assembled(ptx_of(kernel), capability)
            code |= {kernel.name: np.frombuffer(cubin, np.uint8), f"{kernel.name} entry": entry}
        stage_cache.store(key, code)
    return code


def _checked(answer: tuple[Any, ...]) -> Any:
    status = answer[0]
    if status:
        raise RuntimeError(status.name)
    return answer[-1]
