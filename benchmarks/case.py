"""What the harness needs to know about something that it times."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]
LARGE = "Ten times the usual size"
UNTUNED = "Other networks"


class Runner(ABC):
    """One way of doing a case's work, set up in a process of its own."""

    # For a step that does the work of several calls.
    calls_per_step = 1

    @abstractmethod
    def steps(self) -> list[Callable[[int], Any]]:
        """Functions that do call number i. With several, each is a way to use the peer, and the fastest counts."""

    @abstractmethod
    def result(self, call: int) -> Arrays:
        """Does one call, and returns its outputs on the host, or none if they are not meant to agree."""

    def before_round(self) -> None:  # noqa: B027
        """Work that is not timed."""


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    group: str
    # The first is zerobind. Each is called in its own process.
    runners: Mapping[str, Callable[[], Runner]]
    # How many times faster than each peer zerobind should be, queued.
    targets: Mapping[str, float] = field(default_factory=dict)
    # How many microseconds longer one way of calling zerobind may take than another, queued.
    allowances: Mapping[tuple[str, str], float] = field(default_factory=dict)
    rounds: int = 5
    warm_up_calls: int = 8
    also_waited: bool = True
    # Starts new processes, to weigh their GPU memory, and traces zerobind's.
    measures_resources: bool = False
    # For work that must not be repeated. Otherwise a round is sized by time.
    calls_per_round: int | None = None
    # Makes each round's calls once before timing them.
    rehearse: bool = False
    tolerance: float = 5e-3


def disagreement(expected: Arrays, actual: Arrays) -> float:
    """The largest difference in any output, as a share of that output's largest value."""
    worst = 0.0
    for wanted, got in zip(expected, actual, strict=True):
        wanted, got = wanted.astype(np.float64), got.astype(np.float64)
        if wanted.shape != got.shape or not (np.isfinite(wanted).all() and np.isfinite(got).all()):
            return np.inf
        worst = max(worst, np.abs(wanted - got).max(initial=0) / np.abs(wanted).max(initial=1e-30))
    return worst
