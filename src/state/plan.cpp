#include "state/plan.hpp"

#include <algorithm>

namespace zerobind::state {
namespace {

using Specs = std::vector<model::TensorSpec>;

std::optional<std::size_t> past_for(const Specs& inputs, std::string_view present) {
  for (const std::string_view from : {"present_key_values", "present"}) {
    if (!present.starts_with(from)) continue;
    for (const char* to : {"past_key_values", "past"}) {
      if (const auto input = find_spec(inputs, text(to, present.substr(from.size())))) return input;
    }
  }
  return std::nullopt;
}

bool is_cross_attention(const model::TensorSpec& cache) {
  return cache.name.starts_with("past") && cache.name.find(".encoder.") != std::string::npos;
}

std::vector<Pair> conventional_pairs(const model::Interface& interface) {
  std::vector<Pair> pairs;
  for (std::size_t output = 0; output < interface.outputs.size(); ++output) {
    if (const auto input = past_for(interface.inputs, interface.outputs[output].name))
      pairs.push_back({output, *input});
  }
  return pairs;
}

[[noreturn]] void refuse_without_pairs(const model::Interface& interface) {
  std::vector<std::string> candidates;
  for (const model::TensorSpec& output : interface.outputs) {
    std::vector<std::string> fitting;
    for (const model::TensorSpec& input : interface.inputs) {
      const auto may_match = [](std::int64_t a, std::int64_t b) { return a < 0 || b < 0 || a == b; };
      if (input.type == output.type &&
          (!input.shape || !output.shape || std::ranges::equal(*input.shape, *output.shape, may_match))) {
        fitting.push_back(text("'", input.name, "'"));
      }
    }
    if (!fitting.empty()) candidates.push_back(text("'", output.name, "' -> ", join(fitting, " or ")));
  }
  fail(Fault::input, "no pairs were given, and the model has no present.* output with a past_key_values.* input. ",
       candidates.empty() ? "No output has the type and shape of an input."
                          : text("By type and shape, the candidates are: ", join(candidates, "; ")));
}

void check_pairs(const model::Interface& interface, const std::vector<Pair>& pairs) {
  for (const Pair& pair : pairs) {
    const model::TensorSpec& output = interface.outputs[pair.output];
    const model::TensorSpec& input = interface.inputs[pair.input];
    if (std::ranges::count(pairs, pair.input, &Pair::input) > 1) {
      fail(Fault::input, "pairs: more than one output leads to input '", input.name, "'");
    }
    if (output.type != input.type) {
      fail(Fault::input, "pairs: output '", output.name, "' is ", output.type, ", but input '", input.name, "' is ",
           input.type);
    }
  }
}

// The last open axis, unless that is the first, which counts rows.
std::optional<Sequence> sequence_of(const Specs& inputs, std::size_t input) {
  const std::optional<Dims>& shape = inputs[input].shape;
  for (std::size_t axis = shape ? shape->size() : 0; axis-- > 1;) {
    if ((*shape)[axis] < 0) return Sequence{input, axis};
  }
  return std::nullopt;
}

std::optional<Decoder> find_decoder(const Specs& inputs, const std::vector<Pair>& pairs) {
  const auto find = [&](const char* name, std::size_t rank) {
    const auto input = find_spec(inputs, name);
    return input && inputs[*input].shape && inputs[*input].shape->size() == rank ? input : std::nullopt;
  };
  Decoder decoder;
  for (const auto tokens : {find("decoder_input_ids", 2), find("input_ids", 2), find("inputs_embeds", 3)}) {
    if (tokens) decoder.tokens.push_back(*tokens);
  }
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const auto sequence = sequence_of(inputs, input);
    if (sequence && is_cross_attention(inputs[input])) {
      decoder.source.push_back(*sequence);
    } else if (sequence && std::ranges::count(pairs, input, &Pair::input) > 0) {
      decoder.caches.push_back(*sequence);
    }
  }
  if (decoder.tokens.empty() || decoder.caches.empty()) return std::nullopt;

  auto source_mask = find("encoder_attention_mask", 2);
  decoder.mask = find("decoder_attention_mask", 2);
  if (decoder.source.empty() && !decoder.mask) {
    decoder.mask = find("attention_mask", 2);
  } else if (!source_mask) {
    source_mask = find("attention_mask", 2);
  }
  decoder.has_source_mask = source_mask.has_value();
  for (const auto input : {source_mask, find("encoder_hidden_states", 3)}) {
    if (input) decoder.source.push_back({*input, 1});
  }
  const auto counting = [&](std::optional<std::size_t> input) {
    const bool counts =
        input && (inputs[*input].type == ElementType::int64 || inputs[*input].type == ElementType::int32);
    return counts ? input : std::nullopt;
  };
  decoder.positions = counting(find("position_ids", 2));
  decoder.cache_position = counting(find("cache_position", 1));
  decoder.branch_flag = find_spec(inputs, "use_cache_branch");
  return decoder;
}

}  // namespace

const Pair* Plan::pair_for_input(std::size_t input) const {
  const auto found = std::ranges::find(pairs, input, &Pair::input);
  return found == pairs.end() ? nullptr : &*found;
}

const Pair* Plan::pair_for_output(std::size_t output) const {
  const auto found = std::ranges::find(pairs, output, &Pair::output);
  return found == pairs.end() ? nullptr : &*found;
}

std::optional<std::size_t> Plan::sequence_axis(std::size_t input) const {
  if (!decoder) return std::nullopt;
  for (const auto* group : {&decoder->caches, &decoder->source}) {
    if (const auto found = std::ranges::find(*group, input, &Sequence::input); found != group->end())
      return found->axis;
  }
  return std::nullopt;
}

bool Plan::supplies(std::size_t input) const {
  return pair_for_input(input) != nullptr || sequence_axis(input) ||
         (decoder && (input == decoder->mask || input == decoder->positions || input == decoder->cache_position ||
                      input == decoder->branch_flag));
}

Plan make_plan(const model::Interface& interface, const model::Pairs& named) {
  const std::vector<Pair> conventional = conventional_pairs(interface);
  Plan plan;
  for (const auto& [output, input] : named) {
    plan.pairs.push_back(
        {require_spec(interface.outputs, output, "output"), require_spec(interface.inputs, input, "input")});
  }
  std::ranges::sort(plan.pairs);
  if (named.empty()) plan.pairs = conventional;
  if (plan.pairs.empty()) refuse_without_pairs(interface);
  check_pairs(interface, plan.pairs);
  if (plan.pairs == conventional) plan.decoder = find_decoder(interface.inputs, plan.pairs);
  for (Pair& pair : plan.pairs) pair.is_made_once = plan.decoder && is_cross_attention(interface.inputs[pair.input]);
  return plan;
}

std::optional<std::size_t> find_spec(const Specs& specs, std::string_view name) {
  const auto found = std::ranges::find(specs, name, &model::TensorSpec::name);
  return found == specs.end() ? std::nullopt : std::optional<std::size_t>(found - specs.begin());
}

std::size_t require_spec(const Specs& specs, std::string_view name, const char* role) {
  if (const auto found = find_spec(specs, name)) return *found;
  model::refuse_unknown_name(specs, name, role);
}

std::optional<std::size_t> find_input(const model::Interface& interface, const Plan& plan, std::string_view name) {
  if (const auto input = find_spec(interface.inputs, name)) return input;
  const auto output = find_spec(interface.outputs, name);
  if (const Pair* pair = output ? plan.pair_for_output(*output) : nullptr) return pair->input;
  return plan.decoder ? past_for(interface.inputs, name) : std::nullopt;
}

}  // namespace zerobind::state
