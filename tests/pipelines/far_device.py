"""A second device for a computer that has none. Its tensors refuse what a GPU's would, and note each wait for it."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

FAR = torch.device("cpu", 1)
_WAITING = {"item", "tolist", "nonzero", "__bool__", "__float__", "__int__", "__index__"}
_MAY_MIX = {"__getitem__", "__setitem__", "copy_", "_has_compatible_shallow_copy_type", "__set__"}


def is_far(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "far", False)


def _marked(tensor):
    tensor.untyped_storage().far = True
    return tensor


class FarDevice(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits = []

    def __torch_function__(self, function, _, given=(), named=None):
        named, name = named or {}, function.__name__
        leaves = tree_leaves((given, named))
        tensors = [each for each in leaves if torch.is_tensor(each)]
        far, to_far = any(map(is_far, tensors)), any(each == FAR for each in leaves if isinstance(each, torch.device))
        if name == "__get__" and function.__self__ is torch.Tensor.device and far:
            return FAR
        assert not (far and name in ("numpy", "__array__")), "numpy cannot read the device's memory"
        if far and name not in _MAY_MIX:
            assert all(is_far(each) or not each.ndim for each in tensors), f"{name} mixes devices"
        to_host = far and (name == "cpu" or (name == "to" and any(str(each) == "cpu" for each in leaves[1:])))
        crosses = to_host or (to_far and not far and name in ("to", "tensor", "as_tensor"))
        if (far and name in _WAITING) or (crosses and not named.get("non_blocking")):
            self.waits.append(name)
        outcome = function(*given, **named)
        if name == "_parse_to" or (name in _MAY_MIX and not is_far(given[0])):
            assert name != "__getitem__" or not far, "the host's tensor is indexed by the device's"
            return outcome
        outcome = outcome.clone() if crosses else outcome
        return tree_map_only(torch.Tensor, _marked, outcome) if (far or to_far) and not to_host else outcome
