from collections.abc import Iterator, KeysView
from typing import Any


class Outputs:
    """A call's results, by attribute, name or position. Iterating gives the values."""

    __module__ = "zerobind"
    __slots__ = ("_positions", "_values")

    def __init__(self, positions: dict[str, int], values: list[Any]) -> None:
        self._positions = positions
        self._values = values

    def __getitem__(self, key: str | int | slice) -> Any:
        return self._values[self._positions[key] if isinstance(key, str) else key]

    def __getattr__(self, name: str) -> Any:
        # copy and pickle look for attributes before the slots are set.
        if name in Outputs.__slots__:
            raise AttributeError(name)
        if name not in self._positions:
            raise AttributeError(f"there is no output {name!r}; there are {list(self._positions)}")
        return self._values[self._positions[name]]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def __repr__(self) -> str:
        return f"Outputs({', '.join(f'{name}={value!r}' for name, value in self.items())})"

    def keys(self) -> KeysView[str]:
        """The outputs' names."""
        return self._positions.keys()

    def values(self) -> list[Any]:
        """The arrays, in the order of keys()."""
        return list(self._values)

    def items(self) -> list[tuple[str, Any]]:
        """Each name with its array."""
        return [(name, self._values[position]) for name, position in self._positions.items()]
