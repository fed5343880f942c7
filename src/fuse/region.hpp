#pragma once

#include "fuse/nodes/rule.hpp"

namespace zerobind::fuse {

// Nodes that become one operator. Their values are numbered slots.
struct Region {
  struct Port {
    std::string name;
    ElementType type;
    std::size_t slot;
  };

  struct Input : Port {
    bool is_constant;
    // Set if the operator is given its transposition by this order.
    std::optional<Dims> order;
  };

  struct Constant {
    ElementType type;
    Dims shape;
    std::vector<std::byte> bytes;
    std::size_t slot;
  };

  struct Slot {
    bool is_shared = false;
    bool is_read_on_host = false;
    std::size_t last_step = 0;
  };

  struct Step {
    const Rule* rule;
    model::Node node;
    bool follows_from_shapes;
    bool must_stay_on_host = false;
    // The same number for steps with the same operator and attributes.
    std::size_t operation = 0;
    std::vector<std::optional<std::size_t>> inputs = {};
    std::vector<std::size_t> outputs = {};
  };

  std::int64_t operator_set = 0;
  std::vector<Slot> slots;
  std::vector<Input> inputs;
  std::vector<Constant> constants;
  std::vector<Step> steps;
  std::vector<Port> outputs;
};

struct RegionPlan {
  Schedule schedule;
  std::vector<Dims> output_shapes;
};

// It needs no GPU. Shapes that do not suit a node are an input error.
RegionPlan plan_region(const Region& region, std::span<const Dims> input_shapes, const Abilities& abilities);

}  // namespace zerobind::fuse
