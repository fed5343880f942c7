"""The cases that carry state from step to step."""

from functools import partial
from typing import Any

import numpy as np
import torch

from . import models
from .call_cases import Random, normal, several
from .call_runners import Calls, Feed, IoBinding, OrtGraph, Step, Zerobind, to_host
from .case import Arrays, Case
from .text_runners import BoundGpt2, BoundT5, Prompts, StatefulGpt2, StatefulT5, Transformers

PAIRS = {"hn": "h", "cn": "c"}


class StatefulLstm(Zerobind):
    def steps(self) -> list[Step]:
        state, xs = self.session.stateful(PAIRS), [feed["x"] for feed in self.feeds]
        count = len(xs)
        return [lambda i: state(xs[i % count])]

    def result(self, call: int) -> Arrays:
        feed = self.feeds[call % len(self.feeds)]
        state = self.session.stateful(PAIRS, {name: feed[name] for name in "hc"}, returns=PAIRS)
        return [to_host(output) for output in state(feed["x"])]


def bind_in_turns(bindings: list[Any], states: torch.Tensor) -> None:
    for binding, old, new in zip(bindings, states, states.unbind()[::-1], strict=True):
        for (output, name), before, after in zip(PAIRS.items(), old, new, strict=True):
            binding.bind_input(name, "cuda", 0, np.float32, before.shape, before.data_ptr())
            binding.bind_output(output, "cuda", 0, np.float32, after.shape, after.data_ptr())


class BoundLstm(IoBinding):
    """Two bindings hand the state to each other, so a step binds only its input and its result."""

    def steps(self) -> list[Step]:
        self.states = torch.zeros(2, 2, 2, 1, 256, device="cuda")
        bindings = [self.session.io_binding() for _ in self.states]
        bind_in_turns(bindings, self.states)
        xs = [tensors["x"] for tensors in self.tensors]

        def step(i: int, options: Any) -> torch.Tensor:
            binding, y = bindings[i % 2], torch.empty((1, 1, 1), device=self.device)
            binding.bind_input("x", "cuda", 0, np.float32, (1, 1, 32), xs[i % len(xs)].data_ptr())
            binding.bind_output("y", "cuda", 0, np.float32, (1, 1, 1), y.data_ptr())
            self.session.run_with_iobinding(binding, options)
            return y

        return self.each_way(step)


def lstm_feed(random: Random, steps: int = 1, rows: int = 1) -> Feed:
    return {"x": normal(random, steps, rows, 32), "h": normal(random, 2, rows, 256), "c": normal(random, 2, rows, 256)}


def lstm_feeds_of_every_length(rows: int) -> list[Feed]:
    random = np.random.default_rng(0)
    return [lstm_feed(random, 50 + int(extra), rows) for extra in random.permutation(250)]


def text_case(name: str, title: str, prompts: Prompts, target: float, **details: Any) -> Case:
    kinds = (StatefulT5, BoundT5) if prompts.model == "t5" else (StatefulGpt2, BoundGpt2)
    runners: dict[str, Any] = {"zerobind": partial(kinds[0], prompts), "IOBinding": partial(kinds[1], prompts)}
    if prompts.earlier:
        runners["transformers"] = partial(Transformers, prompts)
    details = {"calls_per_round": 1, "rounds": 3, "warm_up_calls": 0, "also_waited": False} | details
    return Case(name, title, "Generating text", runners, {"IOBinding": target}, **details)


def build_cases() -> list[Case]:
    group, lstm = "Recurrent models", Calls(models.lstm, several(lstm_feed))
    runners: dict[str, Any] = {"zerobind": StatefulLstm, "IOBinding": BoundLstm, "ORT graph": OrtGraph}

    def lengths(rows: int) -> Case:
        def shapes(feed: Feed) -> list[tuple[int, ...] | None]:
            return [(len(feed["x"]), rows, 1), feed["h"].shape, feed["c"].shape]

        calls = Calls(models.lstm, partial(lstm_feeds_of_every_length, rows), shapes)
        both: dict[str, Any] = {"zerobind": partial(Zerobind, calls), "IOBinding": partial(IoBinding, calls)}
        title = f"LSTM, batch {rows}, a new length on each call"
        return Case(f"lstm-lengths-{rows}", title, group, both, {"IOBinding": 0.97}, calls_per_round=10)

    return [
        Case(
            "lstm",
            "LSTM 2 x 256, each of 1,000 steps",
            group,
            {name: partial(runner, lstm) for name, runner in runners.items()},
            {"IOBinding": 5, "ORT graph": 1},
            calls_per_round=1000,
            rounds=3,
        ),
        lengths(1),
        lengths(64),
        text_case("gpt2-first", "GPT-2, first prompt after loading", Prompts("gpt2", reloads=True), 2),
        text_case("gpt2-later", "GPT-2, after 20 other prompts", Prompts("gpt2", earlier=20), 4),
        text_case("t5-first", "T5-small, first prompt after loading", Prompts("t5", reloads=True), 0.95),
        text_case("t5-later", "T5-small, after 20 other prompts", Prompts("t5", earlier=20), 3),
        text_case("gpt2-batch", "GPT-2, batch 16, 512 new tokens", Prompts("gpt2", rows=16, new_tokens=512), 1.5),
    ]
