#include "fuse/graph/partition.hpp"

namespace zerobind::fuse {
namespace {

class Partitioner {
 public:
  explicit Partitioner(const Survey& survey)
      : survey_(survey), entries_(survey.entries()), places_(entries_.size()), readers_(entries_.size()) {
    for (std::size_t node = 0; node < entries_.size(); ++node) {
      for (const std::string& name : entries_[node].reads) {
        if (const auto producer = survey.fact(name).producer) readers_[*producer].push_back(node);
      }
    }
    for (const std::string& name : survey.graph().outputs) {
      if (const auto producer = survey.fact(name).producer) readers_[*producer].push_back(kCaller);
    }
  }

  std::vector<Placement> run() {
    choose();
    raise_levels();
    sink_views();
    raise_levels();
    drop_small_regions();
    return std::move(places_);
  }

 private:
  static constexpr std::size_t kCaller = SIZE_MAX;

  bool is_alias(std::size_t node) const { return entries_[node].rule->kind == Rule::Kind::alias; }
  bool is_taken(std::size_t node) const { return node != kCaller && places_[node].is_taken; }
  bool is_orts(std::size_t node) const {
    return node != kCaller && !is_taken(node) && entries_[node].origin != Origin::shapes;
  }

  void choose() {
    for (std::size_t node = entries_.size(); node-- > 0;) {
      const Survey::Entry& entry = entries_[node];
      if (entry.rule == nullptr || entry.origin != Origin::data || readers_[node].empty()) continue;
      // ORT may want an integer on the host, and then computes it there.
      places_[node].is_taken =
          is_real(*survey_.fact(entry.node->outputs[0]).type) ||
          std::ranges::none_of(readers_[node], [&](std::size_t reader) { return is_orts(reader); });
    }
    // Between two of ORT's nodes, an alias is free, and would cost us a copy.
    for (std::size_t node = entries_.size(); node-- > 0;) {
      if (!is_taken(node) || !is_alias(node) ||
          std::ranges::any_of(readers_[node], [&](std::size_t reader) { return is_taken(reader); }))
        continue;
      auto source = survey_.fact(entries_[node].reads[0]).producer;
      while (source && is_taken(*source) && is_alias(*source))
        source = survey_.fact(entries_[*source].reads[0]).producer;
      places_[node].is_taken = source && is_taken(*source);
    }
  }

  void raise_levels() {
    for (std::size_t node = 0; node < entries_.size(); ++node) {
      int& level = places_[node].level;
      for (const std::string& name : entries_[node].reads) {
        if (const auto producer = survey_.fact(name).producer) level = std::max(level, places_[*producer].level);
      }
      // Each region that needs a size works it out for itself.
      if (entries_[node].origin != Origin::shapes && (level % 2 == 1) != is_taken(node)) ++level;
    }
  }

  // A view is free in the region that reads it, and a copy in any other.
  void sink_views() {
    std::vector<int> latest(entries_.size(), INT32_MAX);
    for (std::size_t node = entries_.size(); node-- > 0;) {
      const Survey::Entry& entry = entries_[node];
      int& level = places_[node].level;
      for (const std::size_t reader : readers_[node])
        latest[node] = std::min(latest[node], reader == kCaller ? level : latest[reader]);
      if (entry.origin == Origin::shapes) continue;
      const bool is_view =
          is_taken(node) && (is_alias(node) || model::lists(" Expand Slice Split Transpose ", entry.node->type));
      const auto is_read_there = [&](std::size_t reader) {
        return is_taken(reader) && places_[reader].level == latest[node];
      };
      if (is_view && std::ranges::any_of(readers_[node], is_read_there)) level = latest[node];
      latest[node] = level;
    }
  }

  // One launch of ours is no faster than one of ORT's, and has to be compiled.
  void drop_small_regions() {
    std::map<int, int> launches;
    for (std::size_t node = 0; node < entries_.size(); ++node) {
      if (is_taken(node) && !is_alias(node))
        launches[places_[node].level] += entries_[node].rule->kind == Rule::Kind::product ? 2 : 1;
    }
    for (Placement& place : places_) place.is_taken = place.is_taken && launches[place.level] > 1;
  }

  const Survey& survey_;
  const std::vector<Survey::Entry>& entries_;
  std::vector<Placement> places_;
  std::vector<std::vector<std::size_t>> readers_;
};

}  // namespace

std::vector<Placement> partition(const Survey& survey) { return Partitioner(survey).run(); }

}  // namespace zerobind::fuse
