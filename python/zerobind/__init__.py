"""Run an ONNX model on arrays that are already on the GPU, and leave the results there."""

from . import _libraries, _native
from ._arrays import asarray
from ._errors import Error, InputError, ModelError, OutOfMemoryError, SetupError
from ._native import Frame, Tensor
from ._outputs import Outputs
from ._preprocess import Preprocess
from ._session import ModelMetadata, Session, TensorSpec
from ._state import State

__all__ = [
    "Error",
    "Frame",
    "InputError",
    "ModelError",
    "ModelMetadata",
    "OutOfMemoryError",
    "Outputs",
    "Preprocess",
    "Session",
    "SetupError",
    "State",
    "Tensor",
    "TensorSpec",
    "asarray",
]
__version__ = _native.version

_libraries.announce_wheels()
