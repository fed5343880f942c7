"""Memory stays bounded under long loads."""

import numpy as np
import psutil
import pytest
import torch
from graphs import CHAIN

import zerobind as zb
from benchmarks import models
from benchmarks.text_runners import Prompts, StatefulT5, likeliest

pytestmark = [pytest.mark.gpu, pytest.mark.long]


def test_memory_is_flat_over_a_million_lstm_steps():
    session, x = zb.Session(models.lstm()), torch.randn(1, 1, 32, device="cuda")
    state, levels = session.stateful({"hn": "h", "cn": "c"}), []
    for steps in 20_000, 980_000:
        for _ in range(steps):
            y = state(x).y
        assert y.isfinite().all()
        levels.append((session.stats()["gpu_bytes"], torch.cuda.memory_reserved(), psutil.Process().memory_info().rss))
    assert state.length == 1_000_000
    assert levels[1][:2] == levels[0][:2]
    assert levels[1][2] - levels[0][2] < 4 << 20


@pytest.mark.exports
def test_recordings_stay_within_replay_memory_over_two_hundred_prompts():
    limit, prompts = 16 << 20, Prompts("t5")
    runner = StatefulT5(prompts)
    runner.sessions[2] = step = zb.Session(models.T5_STEP, replay_memory=limit)
    for number in range(200):
        runner.generate(prompts.make(number), 20, likeliest)
        assert step.stats()["recording_bytes"] <= limit
    # The limit is too small for every length, and yet most steps are replayed.
    assert "replay_memory is full" in step.explain()
    assert step.stats()["replays"] > 200 * 19 / 2


def test_memory_is_flat_over_a_hundred_thousand_calls_of_mixed_shapes():
    session, x = zb.Session(CHAIN, replay_memory=16 << 20, output_type="zerobind"), torch.ones(1 << 20, device="cuda")
    sizes, levels = np.random.default_rng(0).zipf(1.3, 100_000) % 3000 * 333, []
    for part in np.split(sizes, [40_000]):
        for size in part.tolist():
            session(x[size % 2 : size + 1])
        torch.cuda.synchronize()
        levels.append(np.array([session.stats()["gpu_bytes"], psutil.Process().memory_info().rss]))
    assert 0 < session.stats()["replays"] < session.stats()["calls"]
    assert (levels[1] - levels[0] <= [32 << 20, 8 << 20]).all(), levels
