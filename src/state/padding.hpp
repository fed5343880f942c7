// Pads a decoder's inputs with masked zeros, so that a few recordings serve all lengths. A cache is fed as its
// tokens, then the padding; the new token comes after that, and is moved into the padding afterwards.
#pragma once

#include "state/buckets.hpp"
#include "state/decoder_inputs.hpp"

namespace zerobind::state {

// Why the growing cache, or the encoder's tensors, can never be padded. Null if trials decide.
const char* obstacle_to_padding_cache(const Decoder& decoder);
const char* obstacle_to_padding_source(const Decoder& decoder);

// Pads what trials allow, and makes a trial where one is needed. True if the growing cache is now padded.
bool pad(Step& step, Tokens tokens, PaddingTrials& trials);
// Takes the new token out of the padded step's results.
void append_to_padded_cache(Step& step, std::span<const Pair> carried, std::span<const Output> results);

}  // namespace zerobind::state
