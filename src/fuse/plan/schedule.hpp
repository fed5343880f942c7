// The launches of one region for one set of shapes, as plain data.
#pragma once

#include <variant>

#include "fuse/convolution.hpp"
#include "fuse/gemm.hpp"
#include "fuse/plan/kernel_form.hpp"

namespace zerobind::fuse {

struct Address {
  std::shared_ptr<Buffer> buffer;  // null for none
  std::int64_t offset = 0;

  static Address of(const Array& array) { return {array.buffer, array.byte_offset()}; }
};

// Tasks of one form.
struct KernelStep {
  KernelForm form;
  unsigned blocks = 0;
  unsigned count = 1;
  std::vector<std::byte> arguments = {};
  // Where in the arguments each address goes.
  std::vector<std::pair<std::size_t, Address>> addresses = {};
  void* function = nullptr;
};

struct GemmStep {
  Gemm gemm;
  // Left, right and result, for each product.
  std::vector<std::array<Address, 3>> operands;
  std::size_t table_offset = 0;  // for more than one
};

struct ConvolutionStep {
  std::shared_ptr<const ConvolutionPlan> plan;
  std::array<Address, Convolution::kOperands> operands;
};

using Step = std::variant<KernelStep, GemmStep, ConvolutionStep>;

class Schedule {
 public:
  using Buffers = std::vector<std::shared_ptr<Buffer>>;

  // Small work joins a recent step of its kind, if all that it reads is ready by then.
  void add(Step step, const Buffers& reads, const Buffers& writes);
  // Gives every buffer its place in one block of scratch memory, which starts with constants().
  void finish();

  std::vector<Step>& steps() { return steps_; }
  const std::vector<Step>& steps() const { return steps_; }
  std::size_t scratch_bytes() const { return scratch_bytes_; }
  // With room for the steps' tables of addresses.
  const std::vector<std::byte>& constants() const { return constants_; }

 private:
  std::size_t add_constant(std::span<const std::byte> bytes);

  std::vector<Step> steps_;
  Buffers used_;
  std::vector<std::byte> constants_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace zerobind::fuse
