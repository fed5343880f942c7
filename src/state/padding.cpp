#include "state/padding.hpp"

#include <utility>

#include "replay/agreement.hpp"

namespace zerobind::state {
namespace {

constexpr std::int64_t kLargestCacheStep = 64;
// Larger, because each of these buckets needs a recording for every length of a cache that cannot be padded.
constexpr std::int64_t kLargestSourceStep = 256;

// Nothing unless the state holds them all, at one length, and the caller overrides none.
std::optional<std::int64_t> common_length(const Step& step, std::span<const Sequence> group) {
  std::optional<std::int64_t> common;
  for (const auto [input, axis] : group) {
    if (step.feed[input] || !step.slots[input]) return std::nullopt;
    const Slot& slot = *step.slots[input];
    const std::int64_t length = slot.padding ? slot.padding->length : slot.whole.view.shape[axis];
    if (length == 0 || length != common.value_or(length)) return std::nullopt;
    common = length;
  }
  return common;
}

void widen(Step& step, std::span<const Sequence> group, std::int64_t length, std::int64_t bucket) {
  const auto is_ready = [&](Sequence sequence) {
    const Slot& slot = *step.slots[sequence.input];
    return slot.whole.view.shape[sequence.axis] == bucket && (!slot.padding || slot.padding->is_mine);
  };
  if (!std::ranges::all_of(group, is_ready)) {
    std::vector<View> from;
    std::vector<View> to;
    for (const auto [input, axis] : group) {
      const Tensor value = step.slots[input]->value();
      step.operation.reads(value);
      to.push_back(from.emplace_back(value.view));
      to.back().shape[axis] = bucket;
    }
    std::vector<Tensor> wide = zeros_together(step.operation, to);
    for (std::size_t i = 0; i < group.size(); ++i) to[i] = wide[i].view.narrow(group[i].axis, 0, length);
    step.operation.copy(to, from);
    for (std::size_t i = 0; i < group.size(); ++i) {
      step.slots[group[i].input] = Slot{std::move(wide[i]), Slot::Padding{group[i].axis, length}};
    }
  }
  for (const auto [input, axis] : group) step.feed[input] = step.slots[input]->whole;
}

void widen_cache(Step& step, std::int64_t length, std::int64_t bucket) {
  const Decoder& decoder = *step.plan.decoder;
  widen(step, decoder.caches, length, bucket);
  if (length == bucket) return;
  const View mask = step.value(*decoder.mask)->view;
  const View like = View::dense(nullptr, kHost, mask.type, {mask.shape[0], bucket + 1});
  const Tensor wide = zeros_together(step.operation, {&like, 1})[0];
  step.operation.copy(std::array{wide.view.narrow(1, 0, length), wide.view.narrow(1, bucket, 1)},
                      std::array{mask.narrow(1, 0, length), mask.narrow(1, length, 1)});
  step.feed[*decoder.mask] = wide;
}

// Every output that is not carried, and then those that are.
std::vector<Output> run_aside(const Step& step) {
  std::vector<Output> outputs;
  for (std::size_t output = 0; output < step.session.interface().outputs.size(); ++output) {
    if (step.plan.pair_for_output(output) == nullptr) outputs.push_back({output, std::nullopt, true, {}});
  }
  step.run(outputs, {{}, {}, step.operation.device().id(), nullptr});
  return outputs;
}

bool gives_the_same_results(const Step& plain, const Step& padded, std::int64_t length) {
  const std::vector<Output> expected = run_aside(plain);
  std::vector<Output> actual;
  try {
    actual = run_aside(padded);
  } catch (const Error& error) {
    // As where the bucket is longer than the model allows.
    if (error.fault() != Fault::input) throw;
    return false;
  }
  Operation& operation = plain.operation;
  const auto agree = [&](const View& a, const View& b) {
    // A GPU multiplies in TF32, and chooses its kernels by size.
    const double allowed = size_of(a.type) == 2 ? 2e-2 : (operation.device().id().is_host() ? 1e-4 : 1e-3);
    return replay::difference(operation.copy_to(kHost, a), operation.copy_to(kHost, b)) <= allowed;
  };
  bool compared_a_cache = false;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const View& wanted = expected[i].result.view;
    const View& got = actual[i].result.view;
    const Pair* pair = plain.plan.pair_for_output(expected[i].index);
    const auto axis = pair != nullptr ? plain.plan.sequence_axis(pair->input) : std::nullopt;
    if (!axis) {
      if (!agree(wanted, got)) return false;
      continue;
    }
    // A step must add one token at the end, and leave the others alone.
    const std::int64_t bucket = padded.value(pair->input)->view.shape[*axis];
    if (*axis >= got.shape.size() || wanted.shape[*axis] != length + 1 || got.shape[*axis] != bucket + 1) return false;
    if (std::exchange(compared_a_cache, true)) continue;
    if (!agree(wanted.narrow(*axis, 0, length), plain.value(pair->input)->view) ||
        !agree(wanted.narrow(*axis, length, 1), got.narrow(*axis, bucket, 1))) {
      return false;
    }
  }
  return true;
}

template <class Widen>
bool pad_if_allowed(Step& step, Tokens tokens, Trials& trials, std::int64_t length, std::int64_t bucket,
                    Widen widen_all) {
  std::optional<bool> allowed = trials.allows(length, bucket);
  if (!allowed) {
    Step plain = step;
    // The caller's mask could hide the very tokens that a window cuts off.
    if (const auto mask = step.plan.decoder->mask) {
      plain.feed[*mask] =
          step.operation.create(step.operation.device().id(), step.spec(*mask).type, {tokens.rows, tokens.old + 1});
      fill_with_ones(step.operation, plain.feed[*mask]->view);
    }
    Step padded = plain;
    widen_all(padded, length, bucket);
    allowed = gives_the_same_results(plain, padded, tokens.old);
    trials.record(length, bucket, *allowed);
  }
  if (*allowed) widen_all(step, length, bucket);
  return *allowed && length < bucket;
}

}  // namespace

const char* obstacle_to_padding_cache(const Decoder& decoder) {
  if (!decoder.mask) return "the model takes no attention mask";
  if (!decoder.positions || decoder.cache_position) return "the model takes its positions from the cache";
  return nullptr;
}

const char* obstacle_to_padding_source(const Decoder& decoder) {
  return decoder.has_source_mask ? nullptr : "the model takes no mask for it";
}

bool pad(Step& step, Tokens tokens, PaddingTrials& trials) {
  const Decoder& decoder = *step.plan.decoder;
  if (tokens.added != 1 || tokens.old == 0) return false;
  if (const auto length = common_length(step, decoder.source);
      length && obstacle_to_padding_source(decoder) == nullptr) {
    pad_if_allowed(step, tokens, trials.source, *length, bucket_for(*length, tokens.rows, kLargestSourceStep),
                   [&](Step& which, std::int64_t from, std::int64_t to) { widen(which, decoder.source, from, to); });
  }
  return obstacle_to_padding_cache(decoder) == nullptr && common_length(step, decoder.caches) &&
         pad_if_allowed(step, tokens, trials.cache, tokens.old,
                        bucket_for(tokens.old + 1, tokens.rows, kLargestCacheStep) - 1, widen_cache);
}

void append_to_padded_cache(Step& step, std::span<const Pair> carried, std::span<const Output> results) {
  std::vector<View> to;
  std::vector<View> from;
  to.reserve(carried.size());
  from.reserve(carried.size());
  for (std::size_t i = 0; i < carried.size(); ++i) {
    std::optional<Slot>& slot = step.slots[carried[i].input];
    if (!slot || !slot->padding) {
      slot = Slot{results[i].result};
      continue;
    }
    const std::size_t axis = slot->padding->axis;
    step.operation.writes(slot->whole);
    to.push_back(slot->whole.view.narrow(axis, slot->padding->length++, 1));
    from.push_back(results[i].result.view.narrow(axis, slot->whole.view.shape[axis], 1));
  }
  step.operation.copy(to, from);
}

}  // namespace zerobind::state
