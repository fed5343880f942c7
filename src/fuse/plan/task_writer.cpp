#include "fuse/plan/task_writer.hpp"

#include <utility>

#include "fuse/kernels/arguments.cuh"
#include "fuse/plan/host.hpp"

namespace zerobind::fuse {

bool has_aligned_packs(const Array& array, std::size_t axis) {
  std::int64_t offsets = array.offset;
  for (std::size_t other = 0; other < array.strides.size(); ++other)
    offsets |= other == axis ? 0 : array.strides[other];
  return array.strides[axis] == 1 && offsets % kPack == 0;
}

void TaskWriter::read(std::size_t offset, const Array& array) {
  step_.addresses.emplace_back(offset, Address::of(array));
  reads_.push_back(array.buffer);
}

void TaskWriter::add_access(const Array* array, std::size_t inner_axes) {
  Access access{};
  if (array != nullptr) {
    const auto element = static_cast<std::int64_t>(size_of(array->type));
    const std::size_t inner = array->strides.size() - 1;
    const std::size_t outer_axes = array->strides.size() - inner_axes;
    if (array->pick_limit > INT32_MAX) fail(Fault::input, "an indexed axis is past the limit of 2^31");
    access = {nullptr,
              array->strides[inner] * element,
              inner_axes > 1 ? array->strides[inner - 1] * element : 0,
              {},
              array->pick_stride * element,
              static_cast<int>(array->pick_limit),
              has_aligned_packs(*array, inner) ? 1 : 0};
    for (std::size_t axis = 0; axis < outer_axes; ++axis)
      access.strides[axis] = array->strides[outer_axes - 1 - axis] * element;
    step_.addresses.emplace_back(step_.arguments.size(), Address::of(*array));
  }
  append(access);
}

std::string TaskWriter::add(Loop loop, std::size_t inner_axes, const Buffer* given) {
  const std::size_t outer_axes = loop.sizes.size() - inner_axes;
  Space space{1, static_cast<unsigned>(loop.sizes[loop.sizes.size() - 1]), static_cast<unsigned>(outer_axes), {}};
  for (std::size_t axis = 0; axis < outer_axes; ++axis)
    space.rows *= space.sizes[axis] = static_cast<unsigned>(loop.sizes[outer_axes - 1 - axis]);
  append(space);
  add_access(loop.to ? &*loop.to : nullptr, inner_axes);
  if (loop.to) writes_.push_back(loop.to->buffer);

  std::vector<Source> sources;
  sources.reserve(loop.value.arrays.size());
  std::vector<Size> numbers;
  std::size_t arrays = 1;
  for (const Array& array : loop.value.arrays) {
    const bool is_uniform = array.pick_limit < 0 && std::ranges::all_of(array.strides, std::logical_not());
    if (array.buffer.get() == given) {
      sources.push_back({Source::given, array.type, 0});
    } else if (array.is_on_host() && is_uniform && array.buffer->bytes > 0) {
      sources.push_back({Source::number, array.type, numbers.size()});
      numbers.push_back(first_number(array));
    } else {
      sources.push_back({Source::array, array.type, arrays++});
      add_access(&array, inner_axes);
      reads_.push_back(array.buffer);
    }
  }
  if (const Term& last = loop.value.terms.back(); last.function == Function::put) {
    writes_.push_back(loop.value.arrays[static_cast<std::size_t>(last.array)].buffer);
  }
  if (numbers.empty()) append(Size{0});
  for (const Size number : numbers) append(number);

  step_.form.expressions.push_back({std::move(loop.value.terms), std::move(sources), loop.to.has_value()});
  return expression_name(step_.form.expressions.size() - 1);
}

void TaskWriter::finish(Schedule& schedule, const char* header, std::string task, bool may_share_a_launch) {
  constexpr std::size_t kMostBytes = 4000;
  constexpr std::size_t kMostTasks = 4;
  KernelForm& form = step_.form;
  form.task_bytes = step_.arguments.size();
  if (may_share_a_launch)
    form.capacity = static_cast<unsigned>(std::clamp<std::size_t>(kMostBytes / form.task_bytes, 1, kMostTasks));
  form.header = header;
  form.task = std::move(task);
  schedule.add(std::move(step_), reads_, writes_);
}

}  // namespace zerobind::fuse
