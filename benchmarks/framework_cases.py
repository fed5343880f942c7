"""The cases for JAX and Numba, and for several streams."""

import os
from functools import partial
from typing import Any

import numpy as np
import torch

from . import models
from .call_cases import minilm_feed, normal, several
from .call_runners import Calls, IoBinding, Step, Zerobind, open_ort
from .case import LARGE, Arrays, Case, Runner
from .state_cases import PAIRS, bind_in_turns, lstm_feed

FEEDS = several(lstm_feed)
LARGE_FEEDS = several(lambda random: {"x": normal(random, 1 << 26)}, count=2)
STREAMS = 8


class Jax:
    """It has no current stream, so a binding must wait for its arrays, and for ORT."""

    def __init__(self) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        self.jax = jax

    def options(self) -> dict[str, str]:
        return {}

    def array(self, values: Any) -> Any:
        return self.jax.device_put(values)

    def run(self, session: Any, binding: Any, x: Any, _shape: tuple[int, ...], options: Any) -> Any:
        x.block_until_ready()
        binding.bind_input("x", "cuda", 0, np.float32, x.shape, x.unsafe_buffer_pointer())
        binding.bind_output("y", "cuda")
        session.run_with_iobinding(binding)
        return self.jax.dlpack.from_dlpack(binding.get_outputs()[0])

    def host(self, array: Any) -> Any:
        return np.asarray(array)


class Numba:
    """ORT is given a blocking stream, which is ordered with Numba's default one."""

    def __init__(self) -> None:
        from numba import cuda

        self.cuda = cuda
        self.stream: Any = cuda.stream()

    def options(self) -> dict[str, str]:
        return {"user_compute_stream": str(int(self.stream))}

    def array(self, values: Any) -> Any:
        return self.cuda.to_device(values)

    def run(self, session: Any, binding: Any, x: Any, shape: tuple[int, ...], options: Any) -> Any:
        y = self.cuda.device_array(shape, np.float32)
        binding.bind_input("x", "cuda", 0, np.float32, x.shape, x.device_ctypes_pointer.value)
        binding.bind_output("y", "cuda", 0, np.float32, y.shape, y.device_ctypes_pointer.value)
        session.run_with_iobinding(binding, options)
        return y

    def host(self, array: Any) -> Any:
        return array.copy_to_host()


class StatefulLstm(Runner):
    def __init__(self, framework: type[Jax | Numba]) -> None:
        import zerobind

        self.framework = framework()
        self.xs = [self.framework.array(feed["x"]) for feed in FEEDS()]
        self.state = zerobind.Session(models.lstm()).stateful(PAIRS)

    def call(self, i: int) -> Any:
        return self.state(self.xs[i % len(self.xs)]).y

    def steps(self) -> list[Step]:
        return [self.call]

    def result(self, call: int) -> Arrays:
        self.state.reset()
        return [self.framework.host(self.call(i)) for i in range(call)]


class BoundLstm(Runner):
    """Two bindings hand the state to each other."""

    def __init__(self, framework: type[Jax | Numba]) -> None:
        self.framework = framework()
        self.xs = [self.framework.array(feed["x"]) for feed in FEEDS()]
        self.session = open_ort(models.lstm(), **self.framework.options())
        self.states = torch.zeros(2, 2, 2, 1, 256, device="cuda")
        self.bindings = [self.session.io_binding() for _ in self.states]
        for binding in self.bindings:
            binding.bind_output("y", "cuda")
        bind_in_turns(self.bindings, self.states)

    def call(self, i: int, options: Any = None) -> Any:
        return self.framework.run(self.session, self.bindings[i % 2], self.xs[i % len(self.xs)], (1, 1, 1), options)

    def steps(self) -> list[Step]:
        return IoBinding.each_way(self.call)

    def result(self, call: int) -> Arrays:
        torch.cuda.synchronize()
        self.states.zero_()
        torch.cuda.synchronize()
        return [self.framework.host(self.call(i)) for i in range(call)]


class LargeCall(Runner):
    def __init__(self, framework: type[Jax | Numba]) -> None:
        self.framework = framework()
        self.xs = [self.framework.array(feed["x"]) for feed in LARGE_FEEDS()]
        self.session = self.open()

    def open(self) -> Any:
        import zerobind

        return zerobind.Session(models.negation())

    def call(self, i: int) -> Any:
        return self.session(self.xs[i % len(self.xs)])

    def steps(self) -> list[Step]:
        return [self.call]

    def result(self, call: int) -> Arrays:
        return [self.framework.host(self.call(call))]


class BoundLargeCall(LargeCall):
    def open(self) -> Any:
        return open_ort(models.negation(), **self.framework.options())

    def call(self, i: int, options: Any = None) -> Any:
        x = self.xs[i % len(self.xs)]
        return self.framework.run(self.session, self.session.io_binding(), x, x.shape, options)

    def steps(self) -> list[Step]:
        return IoBinding.each_way(self.call)


class OnStreams(Zerobind):
    calls_per_step = 8 * STREAMS

    def __init__(self, calls: Calls, count: int) -> None:
        super().__init__(calls)
        self.streams = [torch.cuda.Stream() for _ in range(count)]
        torch.cuda.synchronize()

    def step(self, _call: int) -> None:
        for i in range(self.calls_per_step):
            torch.cuda.set_stream(self.streams[i % len(self.streams)])
            self.session(self.feeds[i % len(self.feeds)])
        torch.cuda.set_stream(torch.cuda.default_stream())
        torch.cuda.synchronize()

    def steps(self) -> list[Step]:
        return [self.step]


def lstm_case(framework: type[Jax | Numba], name: str) -> Case:
    runners: dict[str, Any] = {"zerobind": partial(StatefulLstm, framework), "IOBinding": partial(BoundLstm, framework)}
    return Case(
        f"lstm-{name.lower()}", f"LSTM 2 x 256, each step, from {name}", "Recurrent models", runners, {"IOBinding": 2}
    )


def large_case(framework: type[Jax | Numba], name: str) -> Case:
    runners: dict[str, Any] = {
        "zerobind": partial(LargeCall, framework),
        "IOBinding": partial(BoundLargeCall, framework),
    }
    return Case(
        f"large-{name.lower()}", f"256 MiB in and out, from {name}", LARGE, runners, {"IOBinding": 0.97}, rounds=3
    )


def build_cases() -> list[Case]:
    minilm = Calls(lambda: models.MINILM, several(minilm_feed, 1, 64))
    streams: dict[str, Any] = {
        "zerobind": partial(OnStreams, minilm, STREAMS),
        "one stream": partial(OnStreams, minilm, 1),
    }
    title = f"MiniLM-L6, 1 x 64, on {STREAMS} streams"
    return [
        lstm_case(Jax, "JAX"),
        lstm_case(Numba, "Numba"),
        large_case(Jax, "JAX"),
        large_case(Numba, "Numba"),
        Case("streams", title, "Several streams", streams, {"one stream": 2.5}, also_waited=False, calls_per_round=3),
    ]
