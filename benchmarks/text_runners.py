"""The ways to generate text. A call is one prompt, with the likeliest token chosen on the GPU at each step."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from . import models
from .call_runners import IoBinding, Step, open_ort, to_host, use_own_stream
from .case import Arrays, Runner

LONGEST_PROMPT = 200
Choose = Callable[[torch.Tensor], torch.Tensor]
Buffer = tuple[type, tuple[int, ...], int]


@dataclass(frozen=True)
class Prompts:
    model: str
    rows: int = 1
    new_tokens: int = 128
    # Other prompts that zerobind sees first. Its peers keep nothing from one prompt to the next.
    earlier: int = 0
    # Each prompt meets a session that has just been loaded.
    reloads: bool = False

    def make(self, number: int) -> torch.Tensor:
        random = np.random.default_rng(number)
        return torch.from_numpy(
            random.integers(1000, 20000, (self.rows, random.integers(10, LONGEST_PROMPT + 1)))
        ).cuda()


def likeliest(logits: torch.Tensor) -> torch.Tensor:
    return logits[:, -1].argmax(-1, keepdim=True)


class Generator(Runner):
    def __init__(self, prompts: Prompts, warm_up_tokens: list[int]) -> None:
        self.prompts = prompts
        self.load()
        for number, count in enumerate(warm_up_tokens):
            self.generate(prompts.make(1000 + number), count, likeliest)
        self.made = [prompts.make(number) for number in range(32)]

    def load(self) -> None:
        raise NotImplementedError

    def tokens(self, prompt: torch.Tensor, count: int, choose: Choose, options: Any) -> Iterator[torch.Tensor]:
        raise NotImplementedError

    def generate(self, prompt: torch.Tensor, count: int, choose: Choose, options: Any = None) -> torch.Tensor:
        return torch.cat(list(self.tokens(prompt, count, choose, options)), 1)

    def call(self, i: int, options: Any = None) -> torch.Tensor:
        return self.generate(self.made[i % len(self.made)], self.prompts.new_tokens, likeliest, options)

    def steps(self) -> list[Step]:
        return [self.call]

    def before_round(self) -> None:
        if self.prompts.reloads:
            self.load()

    def result(self, call: int) -> Arrays:
        """The logits for fixed tokens, since a near tie could send two runners different ways."""
        prompt, seen = self.made[call], []

        def fixed(logits: torch.Tensor) -> torch.Tensor:
            seen.append(to_host(logits[:, -1]))
            return prompt[:, [len(seen)]]

        self.generate(prompt, 8, fixed)
        return seen


class Stateful(Generator):
    def __init__(self, prompts: Prompts) -> None:
        super().__init__(prompts, [prompts.new_tokens] * prompts.earlier or [8])

    def load(self) -> None:
        import zerobind

        self.sessions = [zerobind.Session(path) for path in models.TEXT[self.prompts.model]]


class StatefulGpt2(Stateful):
    def tokens(self, prompt: torch.Tensor, count: int, choose: Choose, options: Any) -> Iterator[torch.Tensor]:
        state, token = self.sessions[0].stateful(), prompt
        for _ in range(count):
            yield (token := choose(state(token).logits))


class StatefulT5(Stateful):
    def tokens(self, prompt: torch.Tensor, count: int, choose: Choose, options: Any) -> Iterator[torch.Tensor]:
        (encoder, start, step), mask = self.sessions, torch.ones_like(prompt)
        hidden = encoder(prompt, mask)
        first = start(
            input_ids=torch.zeros_like(prompt[:, :1]), encoder_hidden_states=hidden, encoder_attention_mask=mask
        )
        state = step.stateful(initial={**first, "encoder_attention_mask": mask})
        yield (token := choose(first.logits))
        for _ in range(count - 1):
            yield (token := choose(state(token).logits))


def buffer(tensor: torch.Tensor) -> Buffer:
    return np.int64 if tensor.dtype == torch.int64 else np.float32, tuple(tensor.shape), tensor.data_ptr()


class BoundModel:
    """A session and its binding. What is not bound again stays as it was."""

    def __init__(self, session: Any) -> None:
        self.session, self.binding = session, session.io_binding()

    def run(self, inputs: dict[str, Buffer], outputs: dict[str, Buffer], options: Any) -> None:
        for name, (dtype, shape, address) in inputs.items():
            self.binding.bind_input(name, "cuda", 0, dtype, shape, address)
        for name, (dtype, shape, address) in outputs.items():
            self.binding.bind_output(name, "cuda", 0, dtype, shape, address)
        self.session.run_with_iobinding(self.binding, options)


class Cache:
    """Room for every layer's longest cache, allocated once."""

    def __init__(self, names: list[str], rows: int, heads: int, longest: int) -> None:
        self.memory = torch.empty(len(names), rows * heads * longest * 64, device="cuda")
        self.sizes = rows, heads
        self.places = {
            role: [(f"{role}.{name}", part.data_ptr()) for name, part in zip(names, self.memory, strict=True)]
            for role in ("past_key_values", "present")
        }

    def buffers(self, role: str, length: int) -> dict[str, Buffer]:
        shape = (*self.sizes, length, 64)
        return {name: (np.float32, shape, address) for name, address in self.places[role]}


def cache_names(layers: int, side: str = "") -> list[str]:
    return [f"{layer}.{side}{part}" for layer in range(layers) for part in ("key", "value")]


class Bound(Generator):
    """An IOBinding loop on torch's stream, with two caches that take turns."""

    def __init__(self, prompts: Prompts) -> None:
        self.stream = use_own_stream()
        rows, longest = prompts.rows, LONGEST_PROMPT + prompts.new_tokens
        names, heads = (cache_names(6, "decoder."), 8) if prompts.model == "t5" else (cache_names(12), 12)
        self.caches = [Cache(names, rows, heads, longest) for _ in range(2)]
        self.cross = Cache(cache_names(6, "encoder."), rows, 8, LONGEST_PROMPT)
        self.ones = torch.ones(rows * longest, dtype=torch.int64, device="cuda")
        self.positions = torch.arange(longest, device="cuda")[:, None].repeat(1, rows)
        super().__init__(prompts, [8])

    def load(self) -> None:
        paths = models.TEXT[self.prompts.model]
        self.models = [BoundModel(open_ort(path, user_compute_stream=self.stream)) for path in paths]

    def mask(self, length: int) -> Buffer:
        return np.int64, (self.prompts.rows, length), self.ones.data_ptr()

    def steps(self) -> list[Step]:
        return IoBinding.each_way(self.call)


class BoundGpt2(Bound):
    def tokens(self, prompt: torch.Tensor, count: int, choose: Choose, options: Any) -> Iterator[torch.Tensor]:
        token, old = prompt, 0
        for step in range(count):
            new = old + token.shape[1]
            positions, logits = self.positions[old:new].T.contiguous(), torch.empty(*token.shape, 50257, device="cuda")
            inputs = {"input_ids": buffer(token), "attention_mask": self.mask(new), "position_ids": buffer(positions)}
            self.models[0].run(
                inputs | self.caches[step % 2].buffers("past_key_values", old),
                {"logits": buffer(logits)} | self.caches[1 - step % 2].buffers("present", new),
                options,
            )
            yield (token := choose(logits))
            old = new


class BoundT5(Bound):
    def tokens(self, prompt: torch.Tensor, count: int, choose: Choose, options: Any) -> Iterator[torch.Tensor]:
        (encoder, start, step), (rows, length) = self.models, prompt.shape
        hidden, logits = torch.empty(rows, length, 512, device="cuda"), torch.empty(rows, 1, 32128, device="cuda")
        token, mask = torch.zeros_like(prompt[:, :1]), {"encoder_attention_mask": self.mask(length)}
        encoder.run(
            {"input_ids": buffer(prompt), "attention_mask": self.mask(length)},
            {"last_hidden_state": buffer(hidden)},
            options,
        )
        start.run(
            {"input_ids": buffer(token), "encoder_hidden_states": buffer(hidden)} | mask,
            {"logits": buffer(logits)} | self.caches[1].buffers("present", 1) | self.cross.buffers("present", length),
            options,
        )
        yield (token := choose(logits))
        held, result = mask | self.cross.buffers("past_key_values", length), {"logits": buffer(logits)}
        for old in range(1, count):
            step.run(
                held | {"input_ids": buffer(token)} | self.caches[old % 2].buffers("past_key_values", old),
                result | self.caches[1 - old % 2].buffers("present", old + 1),
                options,
            )
            held, result = {}, {}
            yield (token := choose(logits))


class Transformers(Generator):
    """Its own `generate`, on the same architecture with random weights."""

    def __init__(self, prompts: Prompts) -> None:
        super().__init__(prompts, [8])

    def load(self) -> None:
        import transformers

        config = transformers.AutoConfig.from_pretrained(models.EXPORTS / self.prompts.model)
        kind: Any = (
            transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        )
        with torch.device("cuda"):
            self.model = kind.from_config(config).eval()

    def generate(self, prompt: torch.Tensor, count: int, choose: Choose, options: Any = None) -> Any:
        limits = {"min_new_tokens": count, "max_new_tokens": count, "pad_token_id": 0}
        return self.model.generate(prompt, attention_mask=torch.ones_like(prompt), do_sample=False, **limits)

    def result(self, call: int) -> Arrays:
        return []
