from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from . import _native
from ._errors import InputError
from ._frameworks import check_output_type
from ._outputs import Outputs

BatchAxis = int | Mapping[str, int | None] | None


def _by_name(given: Any, what: str) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping | Outputs | State) or not all(isinstance(name, str) for name in given.keys()):  # noqa: SIM118
        raise InputError(f"{what}: expected a mapping with names as keys, got {type(given).__name__}")
    return dict(given)


def _names(given: Iterable[Any], what: str) -> list[str]:
    names = list(given)
    if isinstance(given, str) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{what}: expected names, got {given!r}")
    return names


def _axes(batch_axis: BatchAxis) -> list[tuple[str | None, int | None]]:
    axes: list[tuple[str | None, int | None]]
    axes = [(None, batch_axis)] if isinstance(batch_axis, int) else [*_by_name(batch_axis, "batch_axis").items()]
    if not all(axis is None or (isinstance(axis, int) and abs(axis) <= 16) for _, axis in axes):
        raise InputError(f"batch_axis: expected an axis, or a dict of axes and None, got {batch_axis!r}")
    return axes


class State(_native.State):
    """Outputs of a session that become its next inputs, kept on its device. `Session.stateful` makes one.

    Call it with the inputs that are not carried; it returns `Outputs`. `state[name]` is a copy of a value, and may be
    assigned. A step that fails changes nothing.
    """

    __module__ = "zerobind"

    def __init__(
        self,
        session: _native.Session,
        pairs: Mapping[str, str] | None,
        initial: Mapping[str, Any] | Outputs | None,
        returns: Iterable[str],
        batch_axis: BatchAxis,
        bucket: bool | None,
        output_type: str | None,
    ) -> None:
        check_output_type(output_type)
        named_pairs = _by_name(pairs, "pairs")
        _names(named_pairs.values(), "pairs")
        self._batch_axes = _axes(batch_axis)
        super().__init__(
            session,
            named_pairs,
            _by_name(initial, "initial"),
            _names(returns, "returns"),
            None if bucket is None else bool(bucket),
            output_type,
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __copy__(self) -> Self:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone()

    def clone(self) -> Self:
        """A state that goes on from here by itself."""
        clone = type(self).__new__(type(self))
        _native.State.__init__(clone, self)
        clone._batch_axes = self._batch_axes
        return clone

    def select_rows(self, rows: Any, batch_axis: BatchAxis = None) -> None:
        """Keep the listed rows, which may repeat, or those where `rows` is true."""
        self._select_rows(rows, self._batch_axes if batch_axis is None else _axes(batch_axis))
