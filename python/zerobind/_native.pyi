from collections.abc import Mapping, Sequence
from typing import Any, overload

from ._outputs import Outputs

version: str
NO_REPLAY: int
NO_FUSION: int

class Tensor:
    @staticmethod
    def from_pointer(
        address: int,
        shape: Sequence[int],
        dtype: Any,
        strides: Sequence[int] | None = None,
        device: str = "cuda",
        owner: object = None,
        stream: Any = None,
        *,
        read_only: bool = False,
    ) -> Tensor: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> str: ...
    @property
    def address(self) -> int: ...
    @property
    def is_read(self) -> bool: ...
    def wait_until_read(self) -> None: ...
    def numpy(self) -> Any: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class Session:
    def __init__(
        self,
        model: str | bytes,
        device: str,
        flags: int,
        replay_memory: int,
        session_options: dict[str, str],
        provider_options: dict[str, str],
        output_type: str | None,
    ) -> None: ...
    def __call__(self, *inputs: Any, out: Any = None, stream: Any = None, **named_inputs: Any) -> Any: ...
    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], *, out: Any = None, stream: Any = None
    ) -> list[Any]: ...
    @property
    def device(self) -> str: ...
    def stats(self) -> dict[str, int]: ...
    def explain(self) -> str: ...
    def trim(self) -> None: ...
    def _inputs(self) -> list[tuple[Any, ...]]: ...
    def _outputs(self) -> list[tuple[Any, ...]]: ...
    def _metadata(self) -> tuple[Any, ...]: ...

class State:
    @overload
    def __init__(self, original: State, /) -> None: ...
    @overload
    def __init__(
        self,
        session: Session,
        pairs: dict[str, str],
        initial: dict[str, Any],
        returns: list[str],
        bucket: bool | None,
        output_type: str | None,
    ) -> None: ...
    def __call__(self, *inputs: Any, out: Any = None, stream: Any = None, **named_inputs: Any) -> Outputs: ...
    def __getitem__(self, name: str) -> Any: ...
    def __setitem__(self, name: str, value: Any) -> None: ...
    def keys(self) -> list[str]: ...
    def reset(self) -> None: ...
    @property
    def length(self) -> int: ...
    def explain(self) -> str: ...
    def _select_rows(self, rows: Any, axes: list[tuple[str | None, int | None]]) -> None: ...

class Frame:
    def __init__(self, pixels: Any, format: str, color_space: str | None = None, full_range: bool = False) -> None: ...
    @staticmethod
    def from_planes(
        planes: Sequence[tuple[int, int]],
        width: int,
        height: int,
        format: str,
        color_space: str | None = None,
        full_range: bool = False,
        device: str = "cuda",
        owner: object = None,
        stream: Any = None,
    ) -> Frame: ...
    @staticmethod
    def from_pointer(
        address: int,
        width: int,
        height: int,
        pitch: int,
        format: str,
        color_space: str | None = None,
        full_range: bool = False,
        device: str = "cuda",
        owner: object = None,
        stream: Any = None,
    ) -> Frame: ...
    def crop(self, x: int, y: int, width: int, height: int) -> Frame: ...
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...
    @property
    def format(self) -> str: ...
    @property
    def device(self) -> str: ...
    @property
    def is_read(self) -> bool: ...
    def wait_until_read(self) -> None: ...

class Preprocess:
    def __init__(
        self,
        width: int,
        height: int,
        device: str,
        fit: str,
        channels: str,
        layout: str,
        dtype: str,
        antialias: bool,
        scale: float | None,
        mean: list[float],
        std: list[float],
        fill: list[float],
        output_type: str | None,
    ) -> None: ...
    def __call__(
        self, frames: Frame | Sequence[Frame], /, regions: Any = None, *, out: Any = None, stream: Any = None
    ) -> Any: ...
    def to_source(
        self,
        coordinates: Any,
        frame: Frame | Sequence[Frame],
        regions: Any = None,
        *,
        out: Any = None,
        stream: Any = None,
    ) -> Any: ...
    @property
    def device(self) -> str: ...

def add_library_directory(path: bytes) -> None: ...
def tensor_over(value: Any) -> Tensor: ...
def tensor_from_capsule(capsule: Any, read_only: bool) -> Tensor: ...
def copy_tensor(tensor: Tensor, device: str) -> Tensor: ...
def device_name(device: str) -> str: ...
