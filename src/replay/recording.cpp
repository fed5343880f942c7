#include "replay/recording.hpp"

namespace zerobind::replay {

Recording::Recording(std::shared_ptr<Lane> lane, const Program& program, std::vector<Relocation> relocations,
                     Chunks memory, std::size_t staged_tensors)
    : lane_(std::move(lane)),
      memory_(std::move(memory)),
      executable_(program),
      launch_count_(program.launches.size()),
      staged_tensors_(staged_tensors) {
  std::ranges::sort(relocations, {}, [](const Relocation& relocation) { return relocation.site.launch; });
  for (const Relocation& relocation : relocations) {
    const std::size_t index = relocation.site.launch;
    if (patches_.empty() || patches_.back().index != index) patches_.push_back({index, program.launches[index], {}});
    patches_.back().relocations.push_back(relocation);
  }
}

Recording::~Recording() {
  ignoring_errors([&] {
    const Mark last_use = lane_->last_use();
    for (const auto& storage : memory_) storage->after_read(last_use);
  });
}

void Recording::launch(const Lane::Use& /*proof*/, ort::Operands inputs, ort::Operands outputs, Stream stream) {
  patch_and_launch(inputs, outputs, stream);
}

void Recording::add_to_capture(ort::Operands inputs, ort::Operands outputs, Stream stream) {
  for (Patch& patch : patches_) patch.is_current = false;
  patch_and_launch(inputs, outputs, stream);
}

void Recording::patch_and_launch(ort::Operands inputs, ort::Operands outputs, Stream stream) {
  for (Patch& patch : patches_) {
    for (const auto& [site, tensor, addend] : patch.relocations) {
      const View& view = tensor < inputs.size() ? inputs[tensor].view : outputs[tensor - inputs.size()].view;
      const std::uint64_t word = address_of(view.data) + addend;
      if (read_word(patch.launch.arguments, site.offset) == word) continue;
      write_word(patch.launch.arguments, site.offset, word);
      patch.is_current = false;
    }
    if (patch.is_current) continue;
    executable_.update(patch.index, patch.launch, stream);
    patch.is_current = true;
  }
  executable_.launch(stream);
}

}  // namespace zerobind::replay
