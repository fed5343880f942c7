"""Real exports give plain ONNX Runtime's results, and replay on a GPU."""

import numpy as np
import onnxruntime
import pytest
import torch
from graphs import CALLS, assert_replayed, growth

import zerobind as zb
from benchmarks import call_cases, models
from benchmarks.case import disagreement

pytestmark = pytest.mark.exports

CASES = {
    "minilm": (models.MINILM, lambda random: call_cases.minilm_feed(random, 1, 64)),
    "resnet": (models.RESNET, lambda random: call_cases.resnet_feed(random, 1)),
    "t5": (models.T5_STEP, call_cases.t5_feed),
    "gpt2": (models.GPT2, lambda random: call_cases.gpt2_feed(random, 1, 31, 1)),
    "gpt2-prompt": (models.GPT2, lambda random: call_cases.gpt2_feed(random, 2, 0, 128)),
}


def to_torch(feed, device):
    return {name: torch.from_numpy(array).to(device) for name, array in feed.items()}


@pytest.mark.parametrize("name", CASES)
def test_results_match_plain_onnx_runtime(device, name):
    path, make_feed = CASES[name]
    session, random = zb.Session(path, device), np.random.default_rng(0)
    for _ in range(CALLS):
        outputs = session.run(None, to_torch(feed := make_feed(random), device))
    expected = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, feed)
    assert disagreement(expected, [y.cpu().numpy() for y in outputs]) <= (0 if device == "cpu" else 3e-2)
    assert_replayed(session)


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_replay_matches_an_ordinary_run_bit_for_bit(name):
    path, make_feed = CASES[name]
    replayed, ordinary, random = zb.Session(path), zb.Session(path, replay=False), np.random.default_rng(0)
    feeds = [to_torch(make_feed(random), "cuda") for _ in range(8)]
    results = [replayed.run(None, feed) for feed in feeds]
    for feed, result in zip(feeds, results, strict=True):
        assert all(map(torch.equal, result, ordinary.run(None, feed)))
    moved = growth(replayed, lambda: replayed(feeds[0]))
    counts = [moved[key] for key in ("replays", "host_copies", "host_waits", "device_copies")]
    assert counts == [1, 0, 0, 0], replayed.explain()


@pytest.mark.gpu
def test_a_host_token_with_a_cache_on_the_gpu():
    tokens = {}
    for replay in True, False:
        session = zb.Session(models.GPT2, replay=replay)
        feed = to_torch(call_cases.gpt2_feed(np.random.default_rng(0), 1, 31, 1), "cuda")
        tokens[replay] = [7]
        for step in range(24):
            feed |= {"input_ids": [[tokens[replay][-1]]], "position_ids": [[31 + step]]}
            before = session.stats()
            result = session(feed)
            if replay and step >= 4:
                assert [session.stats()[key] - before[key] for key in ("replays", "host_copies")] == [1, 2]
            tokens[replay].append(result.logits.argmax().item())
            feed |= {k.replace("present", "past_key_values"): v[:, :, 1:] for k, v in result.items() if k != "logits"}
    assert tokens[True] == tokens[False]
