"""What the back ends on a GPU share: splats in torch tensors, of which only the shapes ever visit the host."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...contract.arrays import Floats
from .density import HALVED_MOMENTS, Renewal
from .loss import target_of
from .table import HARMONICS, PLAIN_FIELDS
from .views import View


class Target(NamedTuple):
    """As `loss.Target`."""

    planes: Tensor
    nearness: Tensor
    unit: float


class Later:
    """A small tensor on its way to the host. `np.asarray` waits for it, but not for work that was queued after it."""

    def __init__(self, values: Tensor, finish: Callable[[Any], Any] = np.asarray) -> None:
        self._values, self._finish = values.to("cpu", non_blocking=True), finish
        self._arrival = torch.get_device_module(values.device).Event()
        self._arrival.record()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        self._arrival.synchronize()
        return np.array(self._finish(self._values.numpy()), dtype)


class OnDevice(ABC):
    def __init__(self, device: torch.device) -> None:
        self.device = device

    @abstractmethod
    def _hold(self, rows: Tensor, moments: Tensor, log_widest: Tensor) -> None:
        """Takes (n, fields), (n, 2 PLAIN_FIELDS) and (n,), and forgets how the splats were used."""

    @abstractmethod
    def _rows(self) -> Tensor: ...

    @abstractmethod
    def _moment_rows(self) -> Tensor: ...

    def start(self, rows: Floats, widest: Floats) -> None:
        self._hold(self._sent(rows), self._zeros(len(rows), 2 * PLAIN_FIELDS), self._sent(np.log(widest)))

    def rows(self) -> Floats:
        return received(self._rows())

    def renew(self, renewal: Renewal, fields: int, widest: Floats) -> None:
        sources, halved = (torch.tensor(each, device=self.device) for each in (renewal.sources, renewal.halved))
        rows, harmonics = self._zeros(len(sources), fields), self._rows()[sources, HARMONICS:]
        rows[:, :HARMONICS], rows[:, HARMONICS : HARMONICS + harmonics.shape[1]] = self._sent(renewal.shapes), harmonics
        del harmonics
        moments = self._moment_rows()[sources] * torch.where(halved[:, None], self._sent(HALVED_MOMENTS), 1)
        self._hold(rows, moments, self._sent(np.log(widest)))

    def target(self, view: View) -> Target:
        planes, nearness, unit = target_of(view)
        return Target(torch.tensor(planes, device=self.device), self._sent(nearness), unit)

    def _sent(self, values: Any) -> Tensor:
        return torch.tensor(np.ascontiguousarray(values, np.float32), device=self.device)

    def _zeros(self, *shape: int, kind: torch.dtype = torch.float32) -> Tensor:
        return torch.zeros(shape, dtype=kind, device=self.device)


def received(values: Tensor) -> Floats:
    return values.to("cpu", copy=True, memory_format=torch.contiguous_format).numpy()
