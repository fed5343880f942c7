"""Arrays of libraries that are reached through DLPack or the CUDA array interface."""

import sys
from importlib import import_module
from typing import Any

from . import _native
from ._errors import InputError
from ._frameworks import classify, numpy_type

_DLPACK_GPUS = (2, 13)
_LEGACY_STREAM = 1


def import_array(array: Any) -> _native.Tensor:
    library = classify(array)
    if library == "torch":
        array = array.detach().resolve_conj().resolve_neg()
    if isinstance(array, getattr(sys.modules.get("onnxruntime"), "OrtValue", ())):
        return _from_ort_value(array)
    if library == "numba":
        # Its interface takes a broadcast view for a dense one.
        return _from_cuda_array_interface(array, array.__cuda_array_interface__ | {"strides": array.strides})
    if hasattr(array, "__dlpack__"):
        return _from_dlpack(array, read_only=library == "jax")
    if hasattr(array, "__cuda_array_interface__"):
        return _from_cuda_array_interface(array, array.__cuda_array_interface__)
    raise InputError(f"expected an array, a number or a list, got {type(array).__name__}")


def _from_dlpack(array: Any, *, read_only: bool) -> _native.Tensor:
    stream = _LEGACY_STREAM if array.__dlpack_device__()[0] in _DLPACK_GPUS else None
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:
        capsule = array.__dlpack__(stream=stream)
    return _native.tensor_from_capsule(capsule, read_only)


def _from_cuda_array_interface(array: Any, interface: dict[str, Any]) -> _native.Tensor:
    dtype = numpy_type(interface["typestr"])
    strides = interface.get("strides")
    if interface.get("mask") is not None or any(stride % dtype.itemsize for stride in strides or ()):
        raise InputError("masked arrays, and strides that split an element, are not supported")
    address, read_only = interface["data"]
    return _native.Tensor.from_pointer(
        address or 0,
        interface["shape"],
        dtype.name if dtype.isnative else dtype.str,
        [stride // dtype.itemsize for stride in strides] if strides else None,
        _native.device_of(address or 0),
        owner=array,
        # With none named, its owner's kernels are most likely on the default stream.
        stream=interface.get("stream") or 0,
        read_only=read_only,
    )


def _from_ort_value(value: Any) -> _native.Tensor:
    """Its DLPack export gives bool as uint8, and orders nothing."""
    if not value.is_tensor():
        raise InputError(f"expected a tensor, got an OrtValue of {value.data_type()}")
    address = value.data_ptr()
    device = "cpu" if value.device_name() == "cpu" else _native.device_of(address)
    tensor = _native.Tensor.from_pointer(address, value.shape(), value.data_type(), None, device, value, 0)
    # ONNX Runtime's next run could use it at once, on a stream that we cannot reach.
    tensor._wait_when_dropped()
    return tensor


def export_array(tensor: _native.Tensor, library: str) -> Any:
    if library == "numba":
        if tensor.device == "cpu":
            raise InputError("Numba arrays cannot hold the outputs of a session on cpu")
        interface = tensor.__cuda_array_interface__ | {"stream": None}
        return import_module("numba.cuda").from_cuda_array_interface(interface, tensor)
    if library != "jax":
        return sys.modules[library].from_dlpack(tensor)
    # Or JAX would narrow 64-bit values to 32.
    with import_module("jax").enable_x64(True):
        return import_module("jax.dlpack").from_dlpack(tensor)
