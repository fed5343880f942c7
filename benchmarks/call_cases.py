"""The cases that call a model once."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from . import fused_peers, models
from .call_runners import Calls, Feed, IoBinding, OrtGraph, ThroughNumpy, Zerobind
from .case import LARGE, Case, Runner

Runners = dict[str, Callable[[Calls], Runner]]
RUNNERS: Runners = {
    "zerobind": Zerobind,
    "CuPy": partial(Zerobind, framework="cupy"),
    "fuse=False": partial(Zerobind, fuse=False),
    "NumPy": ThroughNumpy,
    "IOBinding": IoBinding,
    "ORT graph": OrtGraph,
}
Random = np.random.Generator


def normal(random: Random, *shape: int, dtype: Any = np.float32) -> Any:
    return random.standard_normal(shape, np.float32).astype(dtype)


def tokens(random: Random, batch: int, length: int) -> Any:
    return random.integers(1000, 20000, (batch, length))


def minilm_feed(random: Random, batch: int, length: int) -> Feed:
    ids = tokens(random, batch, length)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def resnet_feed(random: Random, batch: int) -> Feed:
    return {"images": normal(random, batch, 3, 224, 224, dtype=np.float16)}


def gpt2_feed(random: Random, batch: int, past: int, length: int) -> Feed:
    cache = [f"past_key_values.{layer}.{part}" for layer in range(12) for part in ("key", "value")]
    return {
        "input_ids": tokens(random, batch, length),
        "attention_mask": np.ones((batch, past + length), np.int64),
        "position_ids": np.tile(np.arange(past, past + length), (batch, 1)),
        **{name: normal(random, batch, 12, past, 64) for name in cache},
    }


def t5_feed(random: Random, past: int = 31) -> Feed:
    feed = {"input_ids": tokens(random, 1, 1), "encoder_attention_mask": np.ones((1, 64), np.int64)}
    for side, length in ("decoder", past), ("encoder", 64):
        names = [f"past_key_values.{layer}.{side}.{part}" for layer in range(6) for part in ("key", "value")]
        feed |= {name: normal(random, 1, 8, length, 64) / 8 for name in names}
    return feed


def several(make: Callable[..., Feed], *sizes: int, count: int = 7) -> Callable[[], list[Feed]]:
    return lambda: [make(np.random.default_rng(seed), *sizes) for seed in range(count)]


def many_tensors(count: int) -> Calls:
    feeds = several(lambda random: {f"x{i}": normal(random, 4, 16) for i in range(count)})
    return Calls(partial(models.many_tensors, count), feeds)


def minilm_feeds_of_every_shape() -> list[Feed]:
    random = np.random.default_rng(0)
    shapes = [(batch, length) for batch in range(1, 9) for length in range(8, 168)]
    return [minilm_feed(random, *shapes[i]) for i in random.permutation(len(shapes))]


def images_of_every_width() -> list[Feed]:
    random = np.random.default_rng(0)
    return [{"images": normal(random, 1, 3, 48, 128 + int(extra))} for extra in random.permutation(400)]


def case(
    name: str,
    title: str,
    group: str,
    calls: Calls,
    peers: Mapping[str, float | None],
    own_runners: Runners | None = None,
    **details: Any,
) -> Case:
    known = RUNNERS | (own_runners or {})
    runners: dict[str, Callable[[], Runner]] = {name: partial(known[name], calls) for name in ["zerobind", *peers]}
    targets = {peer: target for peer, target in peers.items() if target}
    return Case(name, title, group, runners, targets, measures_resources="NumPy" in peers, **details)


def build_cases() -> list[Case]:
    small, large, ordinary = "Small calls", "Large batches", "Calls that are not replayed"
    linear = Calls(models.linear, several(lambda random: {"x": normal(random, 4, 2)}))
    minilm = Calls(lambda: models.MINILM, several(minilm_feed, 1, 64))
    resnet = Calls(lambda: models.RESNET, several(resnet_feed, 1))
    t5 = Calls(lambda: models.T5_STEP, several(t5_feed))
    gpt2 = Calls(lambda: models.GPT2, several(gpt2_feed, 1, 31, 1))
    shapes = Calls(lambda: models.MINILM, minilm_feeds_of_every_shape, lambda feed: [(*feed["input_ids"].shape, 384)])
    widths = Calls(models.convolutions, images_of_every_width, ort_options={"cudnn_conv_algo_search": "HEURISTIC"})
    selection = Calls(models.selection, several(lambda random: {"x": normal(random, 900, 256)}), lambda _: [None])
    gigabyte = Calls(models.negation, several(lambda random: {"x": normal(random, 1 << 28)}, count=2))
    long_cache = Calls(lambda: models.T5_STEP, several(t5_feed, 4096))
    level = {"IOBinding": 0.97}
    huge, with_cupy = LARGE, {"CuPy": None, **level}
    half = {"tolerance": 3e-2}

    def peers(binding: float, graph: float) -> dict[str, float | None]:
        return {"NumPy": None, "IOBinding": binding, "ORT graph": graph}

    def fused(best: float) -> dict[str, float | None]:
        return {"fuse=False": None, "ORT graph, best": best, "torch.compile": 1}

    def rivals(
        network: Callable[[], fused_peers.Network], settings: Callable[[Calls], list[Calls]] = lambda _: []
    ) -> Runners:
        return {
            "ORT graph, best": partial(fused_peers.BestOrtGraph, settings=settings),
            "torch.compile": partial(fused_peers.Compiled, make=network),
        }

    offline = fused_peers.optimised_offline
    of_minilm = rivals(fused_peers.minilm, partial(offline, model_type="bert", num_heads=12, hidden_size=384))
    of_t5 = rivals(fused_peers.t5, partial(offline, model_type="t5", num_heads=8, hidden_size=512))
    of_resnet = rivals(fused_peers.resnet, fused_peers.with_channels_last)
    return [
        case(
            "linear",
            "Linear 2→5, batch 4",
            small,
            linear,
            {"CuPy": None, **peers(5, 1.5)},
            allowances={("CuPy", "zerobind"): 8},
        ),
        case("minilm", "MiniLM-L6, 1 x 64", small, minilm, peers(2, 2) | fused(1.1), of_minilm),
        case("resnet", "ResNet-50 fp16, batch 1", small, resnet, peers(2, 2) | fused(1.3), of_resnet, **half),
        case("t5", "T5-small step, past 31, source 64", small, t5, peers(3.3, 2) | fused(1.3), of_t5),
        case(
            "gpt2",
            "GPT-2 step, past 31",
            small,
            gpt2,
            {"NumPy": None, "IOBinding": 4, "fuse=False": 1.7, "torch.compile": 1},
            rivals(fused_peers.gpt2),
        ),
        case("fifty", "50 inputs and 50 outputs", small, many_tensors(50), {"IOBinding": 1}),
        case(
            "minilm-large",
            "MiniLM-L6, 64 x 128",
            large,
            Calls(lambda: models.MINILM, several(minilm_feed, 64, 128)),
            level,
        ),
        case(
            "resnet-large",
            "ResNet-50 fp16, batch 32",
            large,
            Calls(lambda: models.RESNET, several(resnet_feed, 32)),
            {**level, "ORT graph": 2, **fused(1.3)},
            of_resnet,
            **half,
        ),
        case("gpt2-large", "GPT-2, 8 x 128", large, Calls(lambda: models.GPT2, several(gpt2_feed, 8, 0, 128)), level),
        case("five-hundred", "500 inputs and 500 outputs", huge, many_tensors(500), with_cupy),
        case("gigabyte", "1 GiB in and out", huge, gigabyte, with_cupy, rounds=3),
        case("t5-long", "T5-small step, past 4,096", huge, long_cache, with_cupy),
        case("shapes", "MiniLM-L6, a new shape on each call", ordinary, shapes, level, calls_per_round=60),
        case("widths", "Two convolutions, 16 new widths", ordinary, widths, level, calls_per_round=16),
        case(
            "widths-again",
            "Two convolutions, those widths again",
            ordinary,
            widths,
            level,
            calls_per_round=16,
            rehearse=True,
        ),
        case("selection", "Rows selected by value", ordinary, selection, level),
        case(
            "no-replay",
            "MiniLM-L6, 1 x 64, replay off",
            ordinary,
            replace(minilm, zerobind_options={"replay": False}),
            level,
        ),
    ]
