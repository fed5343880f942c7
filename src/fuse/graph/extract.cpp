#include "fuse/graph/extract.hpp"

#include <set>

#include "fuse/plan/windows.hpp"

namespace zerobind::fuse {
namespace {

std::set<std::size_t> find_members(const Survey& survey, std::span<const Placement> places,
                                   std::span<const std::string> outputs) {
  const int level = places[*survey.fact(outputs[0]).producer].level;
  std::set<std::size_t> members;
  for (std::vector names(outputs.begin(), outputs.end()); !names.empty();) {
    const Fact& fact = survey.fact(names.back());
    names.pop_back();
    if (!fact.producer) continue;
    const Placement place = places[*fact.producer];
    if ((fact.origin == Origin::shapes || (place.is_taken && place.level == level)) &&
        members.insert(*fact.producer).second) {
      const auto& reads = survey.entries()[*fact.producer].reads;
      names.insert(names.end(), reads.begin(), reads.end());
    }
  }
  return members;
}

// The order in which the kernel wants a convolution's weights.
Dims filter_order(const model::Node& node, const Dims& shape) {
  const bool is_depthwise = shape.size() == 4 && shape[1] == 1 && shape[0] > 1 &&
                            shape[0] == node.attribute("group", std::int64_t{1}) &&
                            shape[2] * shape[3] <= kLargestSlidingWindow;
  return is_depthwise ? Dims{2, 3, 1, 0} : channels_last(count_window_axes(node) + 2);
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class Extractor {
 public:
  explicit Extractor(const Survey& survey) : survey_(survey) { region.operator_set = survey.operator_set(); }

  void add_step(const Survey::Entry& entry) {
    Region::Step step{entry.rule, *entry.node, entry.origin == Origin::shapes};
    for (std::size_t port = 0; port < entry.reads.size(); ++port) {
      step.inputs.push_back(entry.reads[port].empty() ? std::nullopt : std::optional(find_slot(entry, port)));
    }
    step.operation = find_operation(*entry.node);
    for (const std::string& name : entry.node->outputs) step.outputs.push_back(made_[name] = add_slot());
    region.steps.push_back(std::move(step));
  }

  void add_output(const std::string& name) {
    region.outputs.push_back({name, *survey_.fact(name).type, made_.at(name)});
  }

  Region region;

 private:
  std::size_t add_slot() {
    region.slots.emplace_back();
    return region.slots.size() - 1;
  }

  std::size_t find_operation(const model::Node& node) {
    const auto is_like = [&](const model::Node* known) {
      return known->type == node.type && known->attributes == node.attributes;
    };
    const auto index = static_cast<std::size_t>(std::ranges::find_if(operations_, is_like) - operations_.begin());
    if (index == operations_.size()) operations_.push_back(&node);
    return index;
  }

  std::size_t find_slot(const Survey::Entry& entry, std::size_t port) {
    const std::string& name = entry.reads[port];
    if (const auto made = made_.find(name); made != made_.end()) return made->second;
    const Fact& fact = survey_.fact(name);
    const bool is_constant = fact.origin <= Origin::weight;
    const bool is_filter = is_constant && entry.node->type.starts_with("Conv") && port == 1;
    // A kernel takes one number as an argument. More are better read from ORT's copy than uploaded on each run.
    const bool is_number = fact.shape.product() == 1 && entry.rule->kind != Rule::Kind::product;
    if (fact.origin == Origin::known && (entry.origin == Origin::shapes || entry.reads_on_host(port) || is_number)) {
      const auto [found, is_new] =
          constants_.try_emplace(text(*fact.type, fact.shape, as_text(fact.bytes)), region.slots.size());
      if (is_new) region.constants.push_back({*fact.type, fact.shape, fact.bytes, add_slot()});
      return found->second;
    }
    const auto [found, is_new] = inputs_.try_emplace({name, is_filter}, region.slots.size());
    if (is_new) {
      region.inputs.push_back({{name, *fact.type, add_slot()},
                               is_constant,
                               is_filter ? std::optional(filter_order(*entry.node, fact.shape)) : std::nullopt});
    }
    return found->second;
  }

  const Survey& survey_;
  std::unordered_map<std::string, std::size_t> made_;
  std::unordered_map<std::string, std::size_t> constants_;  // by their contents
  std::vector<const model::Node*> operations_;
  std::map<std::pair<std::string, bool>, std::size_t> inputs_;
};

// A group is the steps that end up in one expression. A value that several groups read is stored, so that it is
// computed once. One that is read twice within a group, as in x * sigmoid(x), need not be.
void decide_storage(Region& region) {
  std::vector<std::set<std::size_t>> groups(region.slots.size());
  for (const Region::Port& output : region.outputs) groups[output.slot].insert(SIZE_MAX);
  for (std::size_t index = region.steps.size(); index-- > 0;) {
    Region::Step& step = region.steps[index];
    for (const std::size_t slot : step.outputs) {
      region.slots[slot].is_shared = groups[slot].size() > 1;
      step.must_stay_on_host = step.must_stay_on_host || region.slots[slot].is_read_on_host;
    }
    const auto& readers = groups[step.outputs[0]];
    const Rule::Kind kind = step.rule->kind;
    const bool joins = readers.size() == 1 && !readers.contains(SIZE_MAX) &&
                       (kind <= Rule::Kind::lazy || kind == Rule::Kind::reduction);
    const std::size_t group = joins ? *readers.begin() : index;
    for (std::size_t port = 0; port < step.inputs.size(); ++port) {
      const char letter = step.rule->letter(port);
      if (!step.inputs[port]) continue;
      region.slots[*step.inputs[port]].last_step = std::max(region.slots[*step.inputs[port]].last_step, index);
      if (letter == 'S') continue;
      groups[*step.inputs[port]].insert(group);
      if (step.must_stay_on_host || letter == 'H' || letter == 'h')
        region.slots[*step.inputs[port]].is_read_on_host = true;
    }
  }
}

}  // namespace

Region extract_region(const Survey& survey, std::span<const Placement> places, std::span<const std::string> outputs) {
  Extractor extractor(survey);
  for (const std::size_t member : find_members(survey, places, outputs)) extractor.add_step(survey.entries()[member]);
  for (const std::string& output : outputs) extractor.add_output(output);
  decide_storage(extractor.region);
  return std::move(extractor.region);
}

}  // namespace zerobind::fuse
