import numbers
from collections.abc import Iterable
from typing import Any

from . import _native
from ._errors import InputError
from ._frameworks import check_output_type, type_name

PerChannel = float | Iterable[float]


def _per_channel(values: Any, name: str) -> list[float]:
    try:
        return [float(value) for value in ([values] if isinstance(values, numbers.Real) else values)]
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: expected a number, or one for each channel, got {values!r}") from error


class Preprocess(_native.Preprocess):
    """Crops, converts, resizes and normalises frames into a model's input, in one launch.

    Call it with a `Frame`, a list of them, or one and `regions=`; `out=` and `stream=` are as for a session. Each
    value is `(level * scale - mean) / std`, where `scale` is by default 1/255, or 1 for uint8. Threads may share it.
    It pickles as its arguments.
    """

    __module__ = "zerobind"

    def __init__(
        self,
        width: int,
        height: int,
        *,
        fit: str = "letterbox",
        dtype: Any = "float32",
        channels: str = "rgb",
        layout: str = "nchw",
        scale: float | None = None,
        mean: PerChannel = 0,
        std: PerChannel = 1,
        fill: PerChannel = 114,
        antialias: bool = False,
        device: str = "cuda",
        output_type: str | None = None,
    ) -> None:
        check_output_type(output_type)
        if not all(isinstance(side, numbers.Integral) and abs(side) < 2**63 for side in (width, height)):
            raise InputError(f"expected whole numbers for the width and height, got {width!r} and {height!r}")
        self._recipe: dict[str, Any] = {
            "width": width,
            "height": height,
            "device": str(device),
            "fit": str(fit).lower(),
            "channels": str(channels).lower(),
            "layout": str(layout).lower(),
            "dtype": type_name(dtype),
            "antialias": bool(antialias),
            "scale": scale,
            "mean": _per_channel(mean, "mean"),
            "std": _per_channel(std, "std"),
            "fill": _per_channel(fill, "fill"),
            "output_type": output_type,
        }
        super().__init__(**self._recipe)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Preprocess.__init__(self, **state["_recipe"])
        vars(self).update(state)
