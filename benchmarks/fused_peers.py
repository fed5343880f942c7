"""The fastest that others make of a model: ONNX Runtime at its best setting, and torch.compile."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from .call_runners import Calls, OrtGraph, Step, to_torch
from .case import Arrays, Runner

Tensors = dict[str, torch.Tensor]
Network = Callable[[Tensors], Any]


def with_channels_last(calls: Calls) -> list[Calls]:
    return [replace(calls, ort_options={"prefer_nhwc": "1", "fuse_conv_bias": fuse}) for fuse in "01"]


def optimised_offline(calls: Calls, *, model_type: str, num_heads: int, hidden_size: int) -> list[Calls]:
    from onnxruntime.transformers.optimizer import optimize_model

    model = optimize_model(str(calls.load()), model_type, num_heads, hidden_size, opt_level=0, use_gpu=True)
    model.topological_sort()
    return [replace(calls, load=model.model.SerializeToString)]


class BestOrtGraph(Runner):
    def __init__(self, calls: Calls, settings: Callable[[Calls], list[Calls]]) -> None:
        self.graphs = [OrtGraph(setting) for setting in settings(calls)]

    def steps(self) -> list[Step]:
        return [step for graph in self.graphs for step in graph.steps()]

    def result(self, call: int) -> Arrays:
        return self.graphs[0].result(call)


def resnet() -> Network:
    import torchvision

    model = torchvision.models.resnet50().eval().to("cuda", torch.float16, memory_format=torch.channels_last)
    return lambda feed: model(feed["images"].contiguous(memory_format=torch.channels_last))


def minilm() -> Network:
    from transformers import BertConfig, BertModel

    sizes: dict[str, Any] = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    model: Any = BertModel(BertConfig(**sizes), add_pooling_layer=False)
    model.eval().cuda()
    return lambda feed: model(**feed)[0]


def _filled(cache: Any, feed: Tensors, layers: int, side: str = "") -> Any:
    for layer in range(layers):
        cache.update(feed[f"past_key_values.{layer}.{side}key"], feed[f"past_key_values.{layer}.{side}value"], layer)
    return cache


def gpt2() -> Network:
    from transformers import DynamicCache, GPT2Config, GPT2LMHeadModel

    model: Any = GPT2LMHeadModel(GPT2Config())
    model.eval().cuda()

    def step(feed: Tensors) -> Any:
        cache = _filled(DynamicCache(), feed, 12)
        named = {name: feed[name] for name in ("input_ids", "attention_mask", "position_ids")}
        return model(**named, past_key_values=cache).logits, [(layer.keys, layer.values) for layer in cache.layers]

    return step


def t5() -> Network:
    from transformers import DynamicCache, EncoderDecoderCache, T5Config, T5ForConditionalGeneration

    model: Any = T5ForConditionalGeneration(T5Config())
    model.eval().cuda()
    source = torch.zeros(1, 64, 512).cuda()

    def step(feed: Tensors) -> Any:
        own = _filled(DynamicCache(), feed, 6, "decoder.")
        result = model(
            encoder_outputs=(source,),
            attention_mask=feed["encoder_attention_mask"],
            decoder_input_ids=feed["input_ids"],
            past_key_values=EncoderDecoderCache(own, _filled(DynamicCache(), feed, 6, "encoder.")),
        )
        return result.logits, [(layer.keys, layer.values) for layer in own.layers]

    return step


class Compiled(Runner):
    """The same architecture with weights of its own, in a CUDA graph at fixed addresses."""

    def __init__(self, calls: Calls, make: Callable[[], Network]) -> None:
        torch.set_float32_matmul_precision("high")
        self.network, self.feed = torch.compile(make(), fullgraph=True, dynamic=False), to_torch(calls.make_feeds())[0]
        self.graph = torch.cuda.CUDAGraph()
        with torch.no_grad():
            self.network(self.feed)
            with torch.cuda.graph(self.graph):
                self.outputs = self.network(self.feed)

    def steps(self) -> list[Step]:
        return [lambda _: self.graph.replay()]

    def result(self, call: int) -> Arrays:
        return []
