"""The torch stages on an NVIDIA card or on Apple's GPU."""

import pytest

from splatween.pipelines.models.devices import PROCESSOR, best_device
from tests.pipelines.stages import OnADevice

pytestmark = pytest.mark.skipif(best_device() == PROCESSOR, reason="There is no GPU.")


class TestOnTheGpu(OnADevice):
    @pytest.fixture
    def device(self):
        return best_device()
