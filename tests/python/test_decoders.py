"""Optimum's exports, as they come, against an ordinary ONNX Runtime loop and against transformers."""

import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from graphs import values

import zerobind as zb
from benchmarks.case import disagreement
from benchmarks.models import EXPORTS

pytestmark = pytest.mark.exports
STEPS = 20


def open_both(path, device):
    ours = zb.Session(EXPORTS / path, device, provider_options={"use_tf32": 0} if device == "cuda" else None)
    return ours, onnxruntime.InferenceSession(EXPORTS / path, providers=["CPUExecutionProvider"])


def ids(rows, length):
    return np.random.default_rng(length).integers(100, 20000, (rows, length))


def ragged_mask(length):
    return (np.arange(length) >= [[0], [3]]).astype(np.int64)


def test_gpt2_from_a_padded_batch(device):
    session, plain = open_both("gpt2/model.onnx", device)
    tokens, mask, state = ids(2, 55 + STEPS), ragged_mask(55 + STEPS), session.stateful(bucket=True)
    state(input_ids=tokens[:, :55], attention_mask=mask[:, :55])
    actual = np.concatenate([state(tokens[:, [at]]).logits for at in range(55, 55 + STEPS)], 1)
    feed = {spec.name: values(2, 12, 0, 64) for spec in plain.get_inputs()}
    feed |= {"input_ids": tokens, "attention_mask": mask, "position_ids": np.maximum(mask.cumsum(1) - 1, 0)}
    assert disagreement([plain.run(["logits"], feed)[0][:, 55:]], [actual]) < 1e-4
    assert "same results up to 127 tokens" in state.explain()
    assert session.stats()["recordings"] == (2 if device == "cuda" else 0), session.explain()


@pytest.mark.parametrize("merged", [False, True], ids=["separate", "merged"])
@pytest.mark.parametrize(("name", "width", "length"), [("t5", 512, 21), ("whisper", 384, 1500)])
def test_encoder_decoders(device, name, width, length, merged):
    start, plain = open_both(f"{name}/decoder_model.onnx", device)
    session = open_both(f"{name}/decoder_{'model_merged' if merged else 'with_past_model'}.onnx", device)[0]
    tokens, source = ids(2, STEPS), {"encoder_hidden_states": values(2, length, width) / 8}
    mask = {"encoder_attention_mask": np.flip(ragged_mask(length), 1).copy()} if name == "t5" else {}
    expected = plain.run(["logits"], {"input_ids": tokens, **source, **mask})[0]
    # By the fourth time, each length is replayed.
    for _ in range(4 if device == "cuda" else 1):
        if merged:
            state = session.stateful(bucket=True)
            first = state(input_ids=tokens[:, :1], **source, **mask)
        else:
            first = start(input_ids=tokens[:, :1], **source, **mask)
            state = session.stateful(initial={**first, **mask}, bucket=True)
        actual = np.concatenate([first.logits, *(state(tokens[:, [at]]).logits for at in range(1, STEPS))], 1)
        assert disagreement([expected], [actual]) < 1e-4
    assert (state.length, state["past_key_values.0.encoder.key"].shape[2]) == (STEPS, length)
    assert ("Source: padded" in state.explain()) == (name == "t5")
    assert device == "cpu" or session.stats()["replays"] >= STEPS - 1, session.explain()


def generated(model, end, skip, **arguments):
    """What transformers' generate gives, without the prompt or the padding after the end."""
    rows = model.generate(**arguments, do_sample=False)[:, skip:].tolist()
    return [row[: row.index(end) + 1] if end in row else row for row in rows]


SENTENCES = [
    "The house is wonderful.",
    "We will meet at the old railway station tomorrow morning, if it does not rain.",
]


@pytest.mark.parametrize("beams", [1, 4])
def test_translation(example, has_real_weights, beams):
    run = example("translate")
    for sentences in SENTENCES[:1], SENTENCES:
        tokens = run.translate(sentences, beams)
        assert len(tokens) == len(sentences)
        if has_real_weights:
            model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
            prompts = [f"translate English to German: {text}" for text in sentences]
            source = run.tokenizer(prompts, padding=True, return_tensors="pt")
            assert tokens == generated(
                model, 1, 1, **source, max_new_tokens=40, num_beams=beams, early_stopping=beams > 1
            )
            assert run.tokenizer.decode(tokens[0], skip_special_tokens=True) == "Das Haus ist wunderbar."


def test_continuing_a_text(example, has_real_weights):
    run = example("continue_text")
    for prompts in SENTENCES[:1], SENTENCES:
        tokens = run.continue_text(prompts)
        assert [len(row) for row in tokens] == [30] * len(prompts)
        if has_real_weights:
            model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
            prompt = run.tokenizer(prompts, padding=True, return_tensors="pt")
            assert tokens == generated(model, 50256, prompt.input_ids.shape[1], **prompt, max_new_tokens=30)


def test_transcription(example, has_real_weights):
    run, time = example("transcribe"), np.arange(48000) / 16000
    # A buzz that glides and pulses like a voice, and a shorter siren.
    buzz = np.sign(np.sin(2 * np.pi * (110 + 20 * time) * time)) * np.sin(9 * time) ** 2
    sounds = [buzz / 4, np.sin(4000 * time + 300 * np.sin(6 * time))[:30000] / 2]
    for recordings in sounds[:1], sounds:
        tokens = run.transcribe(recordings, 20)
        assert len(tokens) == len(recordings)
        if has_real_weights:
            model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
            features = run.processor(recordings, sampling_rate=16000, return_tensors="pt").input_features
            options = {"language": "en", "task": "transcribe", "max_new_tokens": 20, "force_unique_generate_call": True}
            with torch.no_grad():
                assert tokens == generated(model, 50257, 4, input_features=features, **options)
