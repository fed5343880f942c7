from typing import Any

from . import _native
from ._errors import InputError


def asarray(array: Any, device: str = "cuda", copy: bool | None = None) -> _native.Tensor:
    """Any array as a Tensor on `device`. It shares the array's memory if that is there already, unless `copy`."""
    tensor = _native.tensor_over(array)
    target = _native.device_name(device)
    if tensor.device == target and not copy:
        return tensor
    if copy is False:
        raise InputError(f"copy=False, but the array is on {tensor.device} and device is {target}")
    return _native.copy_tensor(tensor, target)
