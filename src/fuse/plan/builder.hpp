#pragma once

#include <functional>

#include "fuse/plan/host.hpp"
#include "fuse/plan/task_writer.hpp"

namespace zerobind::fuse {

class Builder;

// A matrix product or a convolution that has not been scheduled, in case what reads it can be done in the same launch.
class Deferred {
 public:
  virtual ~Deferred() = default;
  // Fills its own buffer.
  virtual void schedule_alone(Builder& builder) const = 0;
  // Writes `value`, an expression of `result`, to `to`. False, with nothing done, if it cannot.
  virtual bool schedule_with(Builder& builder, const Value& value, const Array& result, const Array& to) const = 0;
};

struct Abilities {
  bool allows_tf32 = true;
  bool has_tf32_instructions = true;
  // Null if cuDNN has no kernel for it.
  std::function<std::shared_ptr<const ConvolutionPlan>(const Convolution&)> plan_convolution;
};

// Combines values, and schedules the kernels that store them where that can be put off no longer. A value that is
// passed by reference may be replaced by the stored one, so that it is computed once.
class Builder {
 public:
  Builder(Schedule& schedule, const Abilities& abilities) : schedule_(schedule), abilities_(abilities) {}

  Schedule& schedule() const { return schedule_; }
  const Abilities& abilities() const { return abilities_; }
  // While this is set, values that follow from the host's stay there, whatever their size.
  void keep_on_host(bool keep) { keeps_on_host_ = keep; }
  bool suits_host(const Dims& shape) const;

  Value allocate(ElementType type, const Dims& shape, const Dims& order, bool on_host = false) const;
  // `to` has the value's shape.
  void assign(const std::optional<Array>& to, const Value& value);
  void schedule_deferred(const Value& value, const Buffer* except = nullptr);

  // Each makes it an array: in any layout, or dense in this order and aligned.
  void store(Value& value);
  void store(Value& value, const Dims& order);
  // Leaves it an expression if it is element-wise.
  void store_unless_simple(Value& value);

  Value apply(Function function, std::span<const Value* const> operands);
  Value apply(Function function, const std::same_as<Value> auto&... operands) {
    return apply(function, std::array{&operands...});
  }
  Value cast(const Value& value, ElementType type);
  // Over the last axis, which is left with size 1.
  Value reduce(Function function, Value value);
  Value reshape(Value& value, const Dims& shape);

 private:
  void replace_with_copy(Value& value, const Dims& order);
  void add_map(Loop loop);
  void add_rows(Loop loop);
  Value reduce_long_rows(Function function, Value value);

  Schedule& schedule_;
  const Abilities& abilities_;
  bool keeps_on_host_ = false;
};

// The order of axes in which most of the value's elements lie, which is the natural one where they do not say.
Dims order_of(const Value& value);

}  // namespace zerobind::fuse
