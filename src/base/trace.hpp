#pragma once

#include <nvtx3/nvToolsExt.h>

namespace zerobind {

// A range that Nsight shows. With no profiler attached, it costs a test of a pointer.
class Traced {
 public:
  explicit Traced(const char* name) { nvtxRangePushA(name); }
  ~Traced() { nvtxRangePop(); }
  Traced(const Traced&) = delete;
  Traced& operator=(const Traced&) = delete;
};

}  // namespace zerobind
