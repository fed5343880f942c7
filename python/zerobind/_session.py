import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from . import _native
from ._errors import InputError
from ._frameworks import check_output_type
from ._outputs import Outputs
from ._state import BatchAxis, State


class TensorSpec(NamedTuple):
    """An input or output, as ONNX Runtime describes it."""

    name: str
    shape: list[int | str | None]
    type: str


class ModelMetadata(NamedTuple):
    """As ONNX Runtime's class of this name."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _as_text(options: Mapping[str, Any] | None, name: str) -> dict[str, str]:
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"{name}: expected a dict, got {type(options).__name__}")
    # Booleans and ORT's enumerations go as numbers.
    return {
        str(key): str(value.__index__() if hasattr(value, "__index__") else value)
        for key, value in (options or {}).items()
    }


def _as_source(model: object) -> str | bytes:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, str | os.PathLike) and "\0" not in os.fsdecode(model):
        return os.fsdecode(model)
    raise InputError(f"model: expected a path or bytes, got {type(model).__name__}")


class Session(_native.Session):
    """An ONNX model on one device. Call it with arrays, by position, by name or in a mapping.

    `out=` takes memory for the outputs and `stream=` a CUDA stream. One output is returned bare, and several as
    `Outputs`. Threads may share a session. It pickles as its arguments, and loads the model again when unpickled.
    """

    __module__ = "zerobind"

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        device: str = "cuda",
        *,
        output_type: str | None = None,
        replay: bool = True,
        fuse: bool = True,
        replay_memory: int = 2 << 30,
        session_options: Mapping[str, Any] | None = None,
        provider_options: Mapping[str, Any] | None = None,
        providers: None = None,
    ) -> None:
        if providers is not None:
            raise InputError('providers= is not taken: choose device="cuda", "cuda:N" or "cpu"')
        check_output_type(output_type)
        if not 0 <= replay_memory < 2**63:
            raise InputError(f"replay_memory: expected a number of bytes, got {replay_memory!r}")
        source = _as_source(model)
        options = _as_text(session_options, "session_options"), _as_text(provider_options, "provider_options")
        super().__init__(
            source,
            str(device),
            (0 if replay and replay_memory >= 1 else _native.NO_REPLAY) | (0 if fuse else _native.NO_FUSION),
            int(replay_memory),
            *options,
            output_type,
        )
        self._recipe: dict[str, Any] = {
            "model": source
            if isinstance(source, bytes) or os.path.isabs(source)
            else os.path.join(os.getcwd(), source),
            "device": str(device),
            "output_type": output_type,
            "replay": replay,
            "fuse": fuse,
            "replay_memory": replay_memory,
            "session_options": options[0],
            "provider_options": options[1],
        }

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Session.__init__(self, **state["_recipe"])
        vars(self).update(state)

    def stateful(
        self,
        pairs: Mapping[str, str] | None = None,
        initial: Mapping[str, Any] | Outputs | None = None,
        *,
        returns: Iterable[str] = (),
        batch_axis: BatchAxis = None,
        bucket: bool | None = None,
        output_type: str | None = None,
    ) -> State:
        """A state that feeds each output in `pairs` to its input. With none, present.* feeds past_key_values.*.

        `initial` is copied. `returns` names carried outputs that each step returns too.
        """
        return State(self, pairs, initial, returns, batch_axis, bucket, output_type)

    def get_inputs(self) -> list[TensorSpec]:
        """The inputs that have no default value."""
        return [TensorSpec(*fields) for *fields, has_default in self._inputs() if not has_default]

    def get_overridable_initializers(self) -> list[TensorSpec]:
        """The inputs that have a default value."""
        return [TensorSpec(*fields) for *fields, has_default in self._inputs() if has_default]

    def get_outputs(self) -> list[TensorSpec]:
        """In the order in which a call returns them."""
        return [TensorSpec(*fields) for *fields, _ in self._outputs()]

    def get_modelmeta(self) -> ModelMetadata:
        """What the file says about itself."""
        return ModelMetadata(*self._metadata())
