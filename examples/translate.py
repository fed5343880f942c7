"""Translate with T5-small, from Optimum's separate first-step and with-past decoders."""

from common import DEVICE, MODELS
from decoding import beam_search, greedy
from transformers import AutoTokenizer

import zerobind as zb

tokenizer = AutoTokenizer.from_pretrained(MODELS / "t5")
encoder, start, step = (
    zb.Session(MODELS / f"t5/{name}_model.onnx", DEVICE) for name in ("encoder", "decoder", "decoder_with_past")
)


def translate(sentences: list[str], beams: int = 1, limit: int = 40) -> list[list[int]]:
    source = tokenizer(
        [f"translate English to German: {text}" for text in sentences], padding=True, return_tensors="pt"
    )
    mask = source.attention_mask
    bos = [[tokenizer.pad_token_id]] * len(sentences)
    first = start(input_ids=bos, encoder_hidden_states=encoder(source), encoder_attention_mask=mask)
    state = step.stateful(initial={**first, "encoder_attention_mask": mask})
    if beams > 1:
        return beam_search(state, first.logits, tokenizer.eos_token_id, limit, beams)
    return greedy(state, first.logits, tokenizer.eos_token_id, limit)


if __name__ == "__main__":
    for beams in 1, 4:
        texts = translate(["The house is wonderful.", "We will meet at the station tomorrow morning."], beams)
        print(*tokenizer.batch_decode(texts, skip_special_tokens=True), sep="\n")
