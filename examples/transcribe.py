"""Transcribe English with Whisper-tiny, from Optimum's merged decoder: transcribe.py 16_KHZ_MONO.wav"""

import sys
import wave
from typing import Any

import numpy as np
import torch
from common import DEVICE, MODELS
from decoding import greedy
from transformers import GenerationConfig, WhisperProcessor

import zerobind as zb

RATE = 16000
processor = WhisperProcessor.from_pretrained(MODELS / "whisper")
settings = GenerationConfig.from_pretrained(MODELS / "whisper").to_dict()
encoder = zb.Session(MODELS / "whisper/encoder_model.onnx", DEVICE)
decoder = zb.Session(MODELS / "whisper/decoder_model_merged.onnx", DEVICE)


def choose(logits: torch.Tensor, step: int) -> torch.Tensor:
    logits[:, settings["suppress_tokens"] + (settings["begin_suppress_tokens"] if step == 0 else [])] = -torch.inf
    return logits.argmax(-1)


def transcribe(recordings: list[Any], limit: int = 100) -> list[list[int]]:
    hidden = encoder(processor(recordings, sampling_rate=RATE, return_tensors="pt").input_features)
    task = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    prompt = [processor.tokenizer.convert_tokens_to_ids(task)] * len(recordings)
    state = decoder.stateful()
    logits = state(input_ids=prompt, encoder_hidden_states=hidden).logits
    return greedy(state, logits, settings["eos_token_id"], limit, choose)


if __name__ == "__main__":
    with wave.open(sys.argv[1]) as file:
        if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, RATE):
            sys.exit("expected 16-bit mono sound at 16 kHz")
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
    print(*processor.batch_decode(transcribe([samples]), skip_special_tokens=True))
