#include "fuse/region.hpp"

namespace zerobind::fuse {
namespace {

class Planner {
 public:
  Planner(const Region& region, const Abilities& abilities)
      : region_(region),
        builder_(plan_.schedule, abilities),
        values_(region.slots.size()),
        ports_(region.slots.size()) {
    plan_.output_shapes.resize(region.outputs.size());
    for (std::size_t port = 0; port < region.outputs.size(); ++port) ports_[region.outputs[port].slot] = port;
    for (const auto& [type, shape, bytes, slot] : region.constants) values_[slot] = host_value(type, shape, bytes);
  }

  RegionPlan run(std::span<const Dims> input_shapes) {
    for (std::size_t port = 0; port < input_shapes.size(); ++port) read_input(port, input_shapes[port]);
    for (const Region::Step& step : region_.steps) {
      try {
        take(step);
      } catch (const Error& error) {
        fail(error.fault(), step.node.type, " '", step.node.name.empty() ? step.node.outputs[0] : step.node.name,
             "': ", error.what());
      }
    }
    plan_.schedule.finish();
    return std::move(plan_);
  }

 private:
  void read_input(std::size_t port, const Dims& shape) {
    const Region::Input& input = region_.inputs[port];
    Value& value = values_[input.slot] = builder_.allocate(input.type, shape, natural_order(shape.size()));
    Buffer& buffer = *value.arrays[0].buffer;
    buffer.kind = Buffer::Kind::input;
    buffer.port = port;
    buffer.is_weight = input.is_constant;
    if (!input.order) return;
    Dims back = *input.order;
    for (std::size_t axis = 0; axis < back.size(); ++axis)
      back[static_cast<std::size_t>((*input.order)[axis])] = static_cast<std::int64_t>(axis);
    value = transposed(std::move(value), back);
  }

  void take(const Region::Step& step) {
    builder_.keep_on_host(step.must_stay_on_host);
    NodeCall call{builder_, step.node, region_.operator_set, {}};
    for (const auto slot : step.inputs) call.inputs.push_back(slot ? &values_[*slot] : nullptr);
    std::vector<Value> results = step.rule->evaluate_all(call);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::size_t slot = step.outputs[i];
      Value& value = values_[slot] = std::move(results[i]);
      if (region_.slots[slot].is_shared || (step.follows_from_shapes && builder_.suits_host(value.shape)))
        builder_.store(value);
      if (const auto port = ports_[slot]) write_output(*port, value);
    }
  }

  // Where it can, the work that makes the value writes it straight to ORT's tensor.
  void write_output(std::size_t port, Value& value) {
    const Array& array = value.arrays[0];
    Value result = value;
    if (value.is_array() && array.buffer->kind == Buffer::Kind::scratch && is_whole(array, value.shape)) {
      builder_.store(result);
    } else {
      result = builder_.allocate(value.type(), value.shape, natural_order(value.rank()));
      builder_.assign(result.arrays[0], value);
    }
    result.arrays[0].buffer->kind = Buffer::Kind::output;
    result.arrays[0].buffer->port = port;
    plan_.output_shapes[port] = value.shape;
  }

  const Region& region_;
  RegionPlan plan_;
  Builder builder_;
  std::vector<Value> values_;
  std::vector<std::optional<std::size_t>> ports_;  // of the slots that are outputs
};

}  // namespace

RegionPlan plan_region(const Region& region, std::span<const Dims> input_shapes, const Abilities& abilities) {
  return Planner(region, abilities).run(input_shapes);
}

}  // namespace zerobind::fuse
