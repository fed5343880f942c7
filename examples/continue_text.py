"""Continue prompts with GPT-2. After the prompt, each step needs only the new token."""

from common import DEVICE, MODELS
from decoding import greedy
from transformers import AutoTokenizer

import zerobind as zb

tokenizer = AutoTokenizer.from_pretrained(MODELS / "gpt2", padding_side="left", pad_token="<|endoftext|>")
session = zb.Session(MODELS / "gpt2/model.onnx", DEVICE)


def continue_text(prompts: list[str], limit: int = 30) -> list[list[int]]:
    state = session.stateful()
    logits = state(tokenizer(prompts, padding=True, return_tensors="pt")).logits
    return greedy(state, logits, tokenizer.eos_token_id, limit)


if __name__ == "__main__":
    print(*tokenizer.batch_decode(continue_text(["The lighthouse keeper", "A GPU is"])), sep="\n")
