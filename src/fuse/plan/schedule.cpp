#include "fuse/plan/schedule.hpp"

#include <utility>

#include "device/arena.hpp"

namespace zerobind::fuse {
namespace {

constexpr int kLookBack = 4;
constexpr std::size_t kMostProducts = 4;

bool join(KernelStep& earlier, KernelStep& step) {
  // Larger ones fill the GPU by themselves, and would start idle blocks for their companions.
  constexpr unsigned kMostBlocks = 2048;
  if (earlier.count == earlier.form.capacity || std::max(earlier.blocks, step.blocks) > kMostBlocks ||
      earlier.form != step.form)
    return false;
  for (auto& [offset, address] : step.addresses)
    earlier.addresses.emplace_back(earlier.arguments.size() + offset, std::move(address));
  earlier.arguments.insert(earlier.arguments.end(), step.arguments.begin(), step.arguments.end());
  earlier.blocks = std::max(earlier.blocks, step.blocks);
  ++earlier.count;
  return true;
}

// A recording cannot move an address that is in a table, so those of the region's inputs and outputs stay out.
bool suits_a_table(const GemmStep& step) {
  constexpr std::int64_t kMostWork = std::int64_t{1} << 28;
  const Gemm& gemm = step.gemm;
  return gemm.count == 1 && gemm.rows * gemm.columns * gemm.depth <= kMostWork &&
         std::ranges::all_of(step.operands[0], [](const Address& at) {
           return at.offset == 0 && (at.buffer->kind == Buffer::Kind::scratch || at.buffer->is_weight);
         });
}

bool join(GemmStep& earlier, GemmStep& step) {
  if (earlier.gemm != step.gemm || earlier.operands.size() == kMostProducts || !suits_a_table(earlier) ||
      !suits_a_table(step))
    return false;
  earlier.operands.push_back(step.operands[0]);
  return true;
}

bool join(auto& /*earlier*/, auto& /*step*/) { return false; }

}  // namespace

void Schedule::add(Step step, const Buffers& reads, const Buffers& writes) {
  const auto end = static_cast<int>(steps_.size());
  int position = std::max(end - kLookBack, 0);
  for (const auto& buffer : reads) position = std::max(position, buffer->last_write + 1);
  const auto joins = [&](Step& earlier) {
    return std::visit([](auto& a, auto& b) { return join(a, b); }, earlier, step);
  };
  while (position < end && !joins(steps_[static_cast<std::size_t>(position)])) ++position;
  if (position == end) steps_.push_back(std::move(step));
  for (const auto& buffer : writes) buffer->last_write = std::max(buffer->last_write, position);
  for (const Buffers* list : {&reads, &writes}) {
    for (const auto& buffer : *list) {
      if (buffer->first_use < 0) used_.push_back(buffer);
      buffer->first_use = buffer->first_use < 0 ? position : std::min(buffer->first_use, position);
      buffer->last_use = std::max(buffer->last_use, position);
    }
  }
}

std::size_t Schedule::add_constant(std::span<const std::byte> bytes) {
  constexpr std::size_t kAlignment = 32;
  const std::size_t offset = round_up(constants_.size(), kAlignment);
  constants_.resize(offset);
  constants_.insert(constants_.end(), bytes.begin(), bytes.end());
  return offset;
}

void Schedule::finish() {
  for (Step& step : steps_) {
    // Room for tasks that never came would be copied with each launch.
    if (auto* kernel = std::get_if<KernelStep>(&step); kernel != nullptr && kernel->count == 1)
      kernel->form.capacity = 1;
    auto* products = std::get_if<GemmStep>(&step);
    if (products == nullptr || products->operands.size() == 1) continue;
    products->table_offset = add_constant(std::array<std::byte, 3 * kMostProducts * sizeof(void*)>{});
  }
  std::vector<Buffers> starting(steps_.size());
  std::vector<Buffers> ending(steps_.size());
  for (const auto& buffer : used_) {
    if (buffer->kind == Buffer::Kind::host)
      buffer->scratch_offset = add_constant(std::exchange(buffer->host_bytes, {}));
    if (buffer->kind != Buffer::Kind::scratch) continue;
    starting[static_cast<std::size_t>(buffer->first_use)].push_back(buffer);
    ending[static_cast<std::size_t>(buffer->last_use)].push_back(buffer);
  }
  // The arena never touches its memory, so offsets will do for addresses.
  scratch_bytes_ = round_up(constants_.size(), Arena::kAlignment);
  const std::span everything(pointer_to(scratch_bytes_), std::size_t{1} << 62U);
  Arena arena([&](std::size_t /*bytes*/) { return everything; });
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    for (const auto& buffer : starting[step]) {
      buffer->scratch_offset = address_of(arena.allocate(buffer->bytes));
      scratch_bytes_ = std::max(scratch_bytes_, buffer->scratch_offset + buffer->bytes);
    }
    for (const auto& buffer : ending[step]) arena.free(pointer_to(buffer->scratch_offset));
  }
  used_ = {};
}

}  // namespace zerobind::fuse
