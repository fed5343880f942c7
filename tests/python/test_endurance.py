"""Memory stays bounded under long loads."""

import psutil
import pytest
import torch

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
    limit, prompts = 48 << 20, Prompts("t5")
    runner = StatefulT5(prompts)
    runner.sessions[2] = step = zb.Session(models.T5_STEP, replay_memory=limit)
    for number in range(200):
        runner.generate(prompts.make(number), 20, likeliest)
        assert step.stats()["recording_bytes"] <= limit
    # The limit is too small for every length, and yet most steps are replayed.
    assert "replay_memory is full" in step.explain()
    assert step.stats()["replays"] > 200 * 19 / 2
