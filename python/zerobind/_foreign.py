"""Arrays of libraries that are reached through DLPack or the CUDA array interface."""

import sys
from importlib import import_module
from typing import Any

from . import _native
from ._errors import InputError
from ._frameworks import classify

_DLPACK_GPUS = (2, 13)
_LEGACY_STREAM = 1


def import_array(array: Any) -> _native.Tensor:
    library = classify(array)
    if library == "torch":
        array = array.detach().resolve_conj().resolve_neg()
    if hasattr(array, "__dlpack__"):
        return _from_dlpack(array, read_only=library == "jax")
    if hasattr(array, "__cuda_array_interface__"):
        return _from_cuda_array_interface(array)
    raise InputError(f"expected an array, a number or a list, got {type(array).__name__}")


def _from_dlpack(array: Any, *, read_only: bool) -> _native.Tensor:
    stream = _LEGACY_STREAM if array.__dlpack_device__()[0] in _DLPACK_GPUS else None
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:
        capsule = array.__dlpack__(stream=stream)
    return _native.tensor_from_capsule(capsule, read_only)


def _from_cuda_array_interface(array: Any) -> _native.Tensor:
    import numpy

    interface = array.__cuda_array_interface__
    dtype = numpy.dtype(interface["typestr"])
    strides = interface.get("strides")
    if interface.get("mask") is not None or any(stride % dtype.itemsize for stride in strides or ()):
        raise InputError("masked arrays, and strides that split an element, are not supported")
    address, read_only = interface["data"]
    return _native.Tensor.from_pointer(
        address or 0,
        interface["shape"],
        dtype,
        strides and [stride // dtype.itemsize for stride in strides],
        owner=array,
        stream=interface.get("stream"),
        read_only=read_only,
    )


def export_array(tensor: _native.Tensor, library: str) -> Any:
    if library != "jax":
        return sys.modules[library].from_dlpack(tensor)
    array = import_module("jax.dlpack").from_dlpack(tensor)
    if array.dtype.name != tensor.dtype:
        raise InputError(
            f"JAX would narrow a {tensor.dtype} output to {array.dtype.name}. "
            "Turn on jax_enable_x64, or choose another output_type."
        )
    return array
