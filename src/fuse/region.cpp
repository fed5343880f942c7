#include "fuse/region.hpp"

#include <map>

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
    for (const auto& [type, shape, bytes, slot] : region.constants)
      values_[slot] = keep(share(host_value(type, shape, bytes)));
  }

  RegionPlan run(std::span<const Dims> input_shapes) {
    for (std::size_t port = 0; port < input_shapes.size(); ++port) read_input(port, input_shapes[port]);
    for (std::size_t index = 0; const Region::Step& step : region_.steps) {
      try {
        take(step);
      } catch (const Error& error) {
        fail(error.fault(), step.node.type, " '", step.node.name.empty() ? step.node.outputs[0] : step.node.name,
             "': ", error.what());
      }
      // Memory that is reused at once is still in the cache.
      for (const auto slot : step.inputs) {
        if (slot && region_.slots[*slot].last_step == index) values_[*slot].reset();
      }
      ++index;
    }
    plan_.schedule.finish();
    return std::move(plan_);
  }

 private:
  static std::shared_ptr<Value> share(Value value) { return std::make_shared<Value>(std::move(value)); }

  // It lasts as long as the planner, so its address can stand for it.
  const std::shared_ptr<Value>& keep(const std::shared_ptr<Value>& size) { return sizes_[size.get()] = size; }

  void read_input(std::size_t port, const Dims& shape) {
    const Region::Input& input = region_.inputs[port];
    Value& value = *(values_[input.slot] = share(builder_.allocate(input.type, shape, natural_order(shape.size()))));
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

  // Every layer of a model works out the same sizes from the same ones.
  // False if the step reads anything else.
  bool describe(const Region::Step& step, Integers& key) const {
    key.assign(1, static_cast<std::int64_t>(step.operation));
    for (std::size_t port = 0; port < step.inputs.size(); ++port) {
      const Value* input = step.inputs[port] ? values_[*step.inputs[port]].get() : nullptr;
      if (input != nullptr && step.rule->letter(port) == 'S') {
        key.push_back(static_cast<std::int64_t>(input->type()));
        key.insert(key.end(), input->shape.begin(), input->shape.end());
      } else if (input == nullptr || sizes_.contains(input)) {
        key.push_back(static_cast<std::int64_t>(address_of(input)));
      } else {
        return false;
      }
    }
    return true;
  }

  void take(const Region::Step& step) {
    const bool may_recur = step.follows_from_shapes && step.outputs.size() == 1 && describe(step, key_);
    if (const auto found = may_recur ? known_.find(key_) : known_.end(); found != known_.end()) {
      values_[step.outputs[0]] = found->second;
      return;
    }
    builder_.keep_on_host(step.must_stay_on_host);
    inputs_.clear();
    for (const auto slot : step.inputs) inputs_.push_back(slot ? values_[*slot].get() : nullptr);
    NodeCall call{builder_, step.node, region_.operator_set, inputs_};
    Value first = step.rule->evaluate(call);
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      const std::size_t slot = step.outputs[i];
      Value& value = *(values_[slot] = share(std::move(i == 0 ? first : call.more_outputs[i - 1])));
      if (region_.slots[slot].is_shared || (step.follows_from_shapes && builder_.suits_host(value.shape)))
        builder_.store(value);
      if (const auto port = ports_[slot]) write_output(*port, value);
    }
    const auto& made = values_[step.outputs[0]];
    if (may_recur && made->is_on_host() && made->shape.product() <= std::int64_t{kMaxRank})
      known_.emplace(key_, keep(made));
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
  std::vector<std::shared_ptr<Value>> values_;
  std::map<const Value*, std::shared_ptr<Value>> sizes_;
  std::map<Integers, std::shared_ptr<Value>> known_;
  // Members only so that their memory is reused.
  Integers key_;
  std::vector<Value*> inputs_;
  std::vector<std::optional<std::size_t>> ports_;  // of the slots that are outputs
};

}  // namespace

RegionPlan plan_region(const Region& region, std::span<const Dims> input_shapes, const Abilities& abilities) {
  return Planner(region, abilities).run(input_shapes);
}

}  // namespace zerobind::fuse
