#include "fuse/plan/small_product.hpp"

#include <bit>

#include "fuse/kernels/arguments.cuh"
#include "fuse/plan/deferred_product.hpp"

namespace zerobind::fuse {

namespace {

class SmallProduct final : public DeferredProduct {
 public:
  using DeferredProduct::DeferredProduct;

  static bool suits(const Abilities& abilities, const Value& a, const Value& b) {
    return is_thin(a, b) || suits_tiles(abilities, a, b);
  }

  // The weights are all that there is to read.
  static bool is_thin(const Value& a, const Value& b) {
    const std::int64_t rows = a.shape[0];
    const std::int64_t weights = b.shape.product();
    return (rows <= 8 && weights <= (8 << 20) && b.shape[0] <= 16384) || (rows <= 256 && rows * weights <= (1 << 20));
  }

  static bool suits_tiles(const Abilities& abilities, const Value& a, const Value& b) {
    const bool is_wide = a.type() == ElementType::float32;
    return abilities.has_tf32_instructions && (abilities.allows_tf32 || !is_wide) && a.shape[0] <= 128 &&
           b.shape[0] <= 4096 && a.shape[0] * b.shape.product() <= (is_wide ? 80 << 20 : 40 << 20) &&
           b.shape[0] % kPack == 0 && b.shape[1] % kPack == 0 && has_aligned_packs(a.arrays[0], 1) &&
           has_aligned_packs(b.arrays[0], 1);
  }

  void schedule_alone(Builder& builder) const override {
    const Value all = result();
    schedule_with(builder, all, all.arrays[0], all.arrays[0]);
  }

  bool schedule_with(Builder& builder, const Value& value, const Array& product, const Array& to) const override {
    if (value.rank() == 0 || value.rank() > kMaxOuterAxes + 1 || from_end(value.shape, 1) != shape[1] ||
        !is_whole(product, value.shape))
      return false;
    builder.schedule_deferred(value, product.buffer.get());
    const Array& a = left.arrays[0];
    const Array& b = right.arrays[0];
    const auto element = static_cast<std::int64_t>(size_of(a.type));
    const bool is_tiled = !is_thin(left, right);
    const std::int64_t rows_together = is_tiled ? ProductShape::kTileRows : (shape[0] == 1 ? 1 : 4);
    const bool has_dense_columns = b.strides[0] == 1 && left.shape[1] >= kWarp;
    // As wide as still gives most SMs a block.
    const auto lanes = std::clamp<unsigned>(std::bit_floor(static_cast<unsigned>(shape[1]) / (96 * kPack)), 2,
                                            ProductShape::kMaxLanes);
    const std::int64_t width =
        is_tiled ? ProductShape::kTileColumns : (has_dense_columns ? kThreads / kWarp : lanes * kPack);
    const std::int64_t column_blocks = (shape[1] + width - 1) / width;
    TaskWriter writer(
        ProductShape{static_cast<unsigned>((shape[0] + rows_together - 1) / rows_together * column_blocks),
                     static_cast<unsigned>(left.shape[1]),
                     has_dense_columns ? 0 : lanes,
                     static_cast<unsigned>(column_blocks),
                     has_aligned_packs(a, 1) ? 1 : 0,
                     has_aligned_packs(b, has_dense_columns ? 0 : 1) ? 1 : 0,
                     {nullptr, a.strides[0] * element, a.strides[1] * element},
                     {nullptr, b.strides[0] * element, b.strides[1] * element}});
    writer.read(offsetof(ProductShape, left), a);
    writer.read(offsetof(ProductShape, right), b);
    Loop loop(value, to);
    loop.merge_axes(value.rank() - 1);
    const std::string epilogue = writer.add(std::move(loop), 1, product.buffer.get());
    const std::string kernel =
        is_tiled ? spell("Tile<", stored_name(a.type)) : spell("Product<", stored_name(a.type), ", ", rows_together);
    writer.finish(builder.schedule(), is_tiled ? "tile.cuh" : "product.cuh", spell(kernel, ", ", epilogue, ">"), true);
    return true;
  }
};

}  // namespace

std::optional<Value> multiply_if_small(Builder& builder, const Value& left, const Value& right) {
  if (!SmallProduct::suits(builder.abilities(), left, right)) return std::nullopt;
  return defer<SmallProduct>(builder, left, right, {left.shape[0], right.shape[1]});
}

}  // namespace zerobind::fuse
