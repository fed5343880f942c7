"""What the native module asks about array libraries, mostly once for each type. None is imported for the caller."""

import math
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from ._errors import InputError, SetupError
from ._outputs import Outputs

OUTPUT_TYPES = ("torch", "cupy", "jax", "numba", "numpy", "zerobind")

_ARRAY_CLASSES = [
    ("torch", "Tensor"),
    ("cupy", "ndarray"),
    ("numpy", "ndarray"),
    ("numpy", "generic"),
    ("jax", "Array"),
    ("numba.cuda.cudadrv.devicearray", "DeviceNDArrayBase"),
]


def check_output_type(output_type: str | None) -> None:
    if output_type is not None and output_type not in OUTPUT_TYPES:
        raise InputError(f"output_type: expected one of {OUTPUT_TYPES}, got {output_type!r}")


def classify(value: object) -> str:
    """The framework for every value of this type, or "mapping", or "literal"."""
    for module, name in _ARRAY_CLASSES:
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return module.partition(".")[0]
    if isinstance(value, Mapping | Outputs):
        return "mapping"
    if isinstance(value, int | float | complex | list | tuple | range):
        return "literal"
    return "zerobind"


def from_literal(value: Any, name: str | None) -> Any:
    """A number or nested list as a NumPy array of the named type. Only rounding may change a value."""
    import numpy

    natural = numpy.asarray(value)
    if natural.dtype.kind not in "biufc":
        raise InputError(f"expected an array or numbers, got {type(value).__name__} holding {natural.dtype}")
    if name is None:
        return natural
    dtype = numpy_type(name)
    if natural.dtype.kind == "c" and dtype.kind != "c":
        raise InputError(f"expected {name}, got complex numbers")
    with numpy.errstate(all="ignore"):
        converted = natural.astype(dtype)
    kept = converted == natural if dtype.kind in "biu" else numpy.isfinite(converted) == numpy.isfinite(natural)
    if not kept.all():
        raise InputError(f"expected {name}, which cannot hold {natural[~kept].flat[0]}")
    return converted


def plain_copy(array: Any, library: Any) -> Any:
    return library.array(array, dtype=array.dtype.newbyteorder("="), order="C")


def leading_part(flat: Any, shape: tuple[int, ...]) -> Any:
    return flat[: math.prod(shape)].reshape(shape)


def numpy_type(name: str) -> Any:
    import numpy

    if not name.startswith(("bfloat", "float8")):
        return numpy.dtype(name)
    try:
        return numpy.dtype(getattr(import_module("ml_dtypes"), name))
    except ImportError as error:
        raise SetupError(f"NumPy and CuPy need ml_dtypes to hold {name}. Run `pip install ml_dtypes`.") from error


def cupy_empty_on(gpu: int, like: Any) -> Any:
    cupy = sys.modules["cupy"]
    with cupy.cuda.Device(gpu):
        return cupy.empty_like(like)


def torch_type(name: str) -> Any:
    return getattr(sys.modules["torch"], name)


def type_name(dtype: Any) -> str:
    """The name of an element type, given as any framework gives it."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    import numpy

    return str(numpy.dtype(dtype))


def torch_fast_allocator() -> Any:
    """What torch's compiled code allocates with. It skips the dispatcher, but is private, and so may be missing."""
    guards = getattr(getattr(sys.modules["torch"]._C, "_dynamo", None), "guards", None)
    return getattr(guards, "_empty_strided_cuda", None)


def stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    # No stream lives in the first page, so a small number is a mistake that the driver would crash on.
    if type(handle) is not int or not (0 <= handle <= 2 or 4096 <= handle < 2**63):
        raise InputError(f"stream: expected a CUDA stream or its handle, got {stream!r}")
    return handle


def stream_owner(handle: int) -> object:
    """What keeps a DLPack consumer's stream alive. CuPy destroys its streams; torch and JAX never do."""
    cupy = sys.modules.get("cupy")
    return cupy.cuda.get_current_stream() if cupy and handle > 2 else None
