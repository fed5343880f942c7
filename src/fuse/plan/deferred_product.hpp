#pragma once

#include "fuse/plan/builder.hpp"

namespace zerobind::fuse {

class DeferredProduct : public Deferred {
 public:
  DeferredProduct(Value first, Value second, const Value& product)
      : left(std::move(first)), right(std::move(second)), shape(product.shape), buffer_(product.arrays[0].buffer) {}

  Value result() const {
    return Value::of({buffer_.lock(), left.type(), 0, strides_in_order(shape, natural_order(shape.size()))}, shape);
  }

  Value left;
  Value right;
  Dims shape;

 private:
  std::weak_ptr<Buffer> buffer_;
};

template <class Work>
Value defer(Builder& builder, Value left, Value right, const Dims& shape) {
  Value result = builder.allocate(left.type(), shape, natural_order(shape.size()));
  result.arrays[0].buffer->deferred = std::make_shared<Work>(std::move(left), std::move(right), result);
  return result;
}

}  // namespace zerobind::fuse
