"""gsplat's compiled kernels on a real card."""

import pytest
import torch

from splatween.pipelines.splats.back_end import back_end_named
from splatween.pipelines.splats.self_check import fault_of
from splatween.pipelines.splats.training import train
from tests.pipelines.splats.cards import FULL, ROUGH, psnr, views_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no NVIDIA card.")


@pytest.fixture
def back_end():
    pytest.importorskip("gsplat")
    return back_end_named("gsplat")


def test_it_passes_the_self_check(back_end):
    assert fault_of(back_end) == ""


def test_training_ends_as_well_as_on_the_processor(back_end):
    *views, unseen = views_of([-0.5, -0.15, 0.15, 0.5, 0])
    found, expected = (train(ROUGH, views, FULL, back_end=each).splats for each in (back_end, None))
    assert psnr(found, unseen) > psnr(expected, unseen) - 0.7
