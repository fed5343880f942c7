#include "state/decoder_inputs.hpp"

#include <utility>

#include "device/kernel.hpp"
#include "state/decoder_inputs.cuh"

namespace zerobind::state {
namespace {

Tokens count_tokens(const Step& step, const Decoder& decoder) {
  const auto given =
      std::ranges::find_if(decoder.tokens, [&](std::size_t input) { return step.value(input).has_value(); });
  if (given == decoder.tokens.end()) fail(Fault::input, "missing input '", step.spec(decoder.tokens[0]).name, "'");
  const Dims shape = step.value(*given)->view.shape;
  const auto refuse = [&](const auto&... expected) {
    fail(Fault::input, "input '", step.spec(*given).name, "': expected ", expected..., ", got shape ", shape);
  };
  if (shape[0] == 0 || shape[1] == 0) refuse("at least one token");
  const auto [input, axis] = decoder.caches[0];
  const auto cache = step.value(input);
  // Some caches fold the heads into the rows.
  if (cache && step.spec(input).symbols[0] == step.spec(*given).symbols[0] && cache->view.shape[0] != shape[0]) {
    refuse("the state's ", cache->view.shape[0], " rows");
  }
  return {shape[0], cache ? cache->view.shape[axis] : 0, shape[1]};
}

void extend_mask(Step& step, std::size_t input, Tokens tokens) {
  const model::TensorSpec& spec = step.spec(input);
  const std::optional<Tensor>& given = step.feed[input];
  const Tensor mask =
      step.operation.create(step.operation.device().id(), spec.type, {tokens.rows, tokens.old + tokens.added});
  const View old_part = mask.view.narrow(1, 0, tokens.old);
  const View new_part = mask.view.narrow(1, tokens.old, tokens.added);
  if (given && given->view.shape != mask.view.shape && given->view.shape != new_part.shape) {
    fail(Fault::input, "input '", spec.name, "': expected shape ", mask.view.shape, ", or ", new_part.shape,
         " for the new tokens alone, got ", given->view.shape);
  }
  const auto fill = [&](const View& part, const std::optional<Tensor>& from) {
    if (!from) return fill_with_ones(step.operation, part);
    step.operation.reads(*from);
    step.operation.copy(part, from->view);
  };
  if (given && given->view.shape == mask.view.shape) {
    fill(mask.view, given);
  } else {
    const auto kept = step.slots[input] ? std::optional(step.slots[input]->value()) : std::nullopt;
    if (kept && kept->view.shape != old_part.shape) {
      fail(Fault::input, "the state's '", spec.name, "' has shape ", kept->view.shape, ", but its cache needs ",
           old_part.shape);
    }
    fill(old_part, kept);
    fill(new_part, given);
  }
  step.slots[input] = Slot{mask};
  step.feed[input].reset();
}

template <class Integer>
void count_positions(Step& step, const Decoder& decoder, Tokens tokens, const Tensor& latest) {
  const std::size_t input = *decoder.positions;
  const Tensor positions = step.operation.create(latest.view.device, latest.view.type, {tokens.rows, tokens.added});
  const Extent sizes = make_extent(tokens.rows, tokens.old, tokens.added);
  CountPositions<Integer> count{{sizes.x},
                                sizes.y,
                                sizes.z,
                                0,
                                nullptr,
                                nullptr,
                                reinterpret_cast<Integer*>(positions.view.data),
                                reinterpret_cast<Integer*>(latest.view.data)};
  if (decoder.mask) {
    const View& mask = step.slots[*decoder.mask]->whole.view;
    count.mask = reinterpret_cast<const char*>(mask.data);
    count.mask_element = static_cast<unsigned>(size_of(mask.type));
  }
  if (const auto& earlier = step.slots[input]) {
    const View& view = earlier->whole.view;
    if (view.shape[0] != tokens.rows || view.shape[1] == 0) {
      fail(Fault::input, "the state's '", step.spec(input).name, "' has shape ", view.shape, ", but its cache needs ",
           latest.view.shape);
    }
    step.operation.reads(earlier->whole);
    const View last = view.narrow(1, view.shape[1] - 1, 1);
    count.earlier =
        reinterpret_cast<const Integer*>(last.is_dense() ? last.data : step.operation.copy_to(last.device, last).data);
  }
  run_kernel(step.operation.device(), step.operation.stream(), count);
  step.feed[input] = positions;
}

// The slot holds the position of each row's latest token.
void advance_positions(Step& step, const Decoder& decoder, Tokens tokens) {
  const std::size_t input = *decoder.positions;
  const model::TensorSpec& spec = step.spec(input);
  const Tensor latest = step.operation.create(step.operation.device().id(), spec.type, {tokens.rows, 1});
  if (const std::optional<Tensor>& given = step.feed[input]) {
    const Dims& shape = given->view.shape;
    if (shape[1] != tokens.added || (shape[0] != tokens.rows && shape[0] != 1)) {
      fail(Fault::input, "input '", spec.name, "': expected shape ", Dims{tokens.rows, tokens.added}, ", got ", shape);
    }
    View last = given->view.narrow(1, tokens.added - 1, 1);
    if (std::exchange(last.shape[0], tokens.rows) == 1) last.strides[0] = 0;
    step.operation.reads(*given);
    step.operation.copy(latest.view, last);
  } else if (spec.type == ElementType::int64) {
    count_positions<long long>(step, decoder, tokens, latest);
  } else {
    count_positions<int>(step, decoder, tokens, latest);
  }
  step.slots[input] = Slot{latest};
}

// first, first + 1, and so on, on the host.
void count_from(Step& step, std::size_t input, std::int64_t first, const Dims& shape) {
  if (step.feed[input]) return;
  const View view = step.operation.temporary(kHost, step.spec(input).type, shape);
  for (std::size_t at = 0; at < view.bytes(); at += size_of(view.type), ++first) {
    std::memcpy(view.data + at, &first, size_of(view.type));
  }
  step.feed[input] = Tensor{view, nullptr};
}

// What the encoder made is given once. Given again, it only stands in for that step.
void keep_source(Step& step, const Decoder& decoder) {
  for (const auto [input, axis] : decoder.source) {
    if (!step.feed[input] || step.slots[input]) continue;
    step.slots[input] = Slot{copy_together(step.operation, std::span(&*step.feed[input], 1))[0]};
    step.feed[input].reset();
  }
}

}  // namespace

Tokens complete_decoder_inputs(Step& step) {
  const Decoder& decoder = *step.plan.decoder;
  const Tokens tokens = count_tokens(step, decoder);
  keep_source(step, decoder);
  if (decoder.mask) extend_mask(step, *decoder.mask, tokens);
  if (decoder.positions) advance_positions(step, decoder, tokens);
  if (decoder.cache_position) count_from(step, *decoder.cache_position, tokens.old, {tokens.added});
  if (decoder.branch_flag) {
    const std::optional<Dims>& declared = step.spec(*decoder.branch_flag).shape;
    count_from(step, *decoder.branch_flag, tokens.old > 0 ? 1 : 0,
               declared && declared->size() == 0 ? Dims{} : Dims{1});
  }
  return tokens;
}

void fill_with_ones(Operation& operation, const View& matrix) {
  run_kernel(operation.device(), operation.stream(),
             FillMatrix{make_extent(matrix.shape[1], matrix.shape[0]), reinterpret_cast<char*>(matrix.data),
                        static_cast<Size>(matrix.strides[0]), static_cast<unsigned>(size_of(matrix.type)),
                        bits_of_one(matrix.type)});
}

}  // namespace zerobind::state
