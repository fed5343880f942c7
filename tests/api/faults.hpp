#pragma once

namespace zerobind {

// While it lives, this thread's allocations fail: ours on the host, and all from the GPU's driver.
class Faults {
 public:
  // Lets `spared` allocations through, then fails one, or, if `lasting`, all.
  Faults(long spared, bool lasting);
  ~Faults();
  Faults(const Faults&) = delete;
  Faults& operator=(const Faults&) = delete;

  static bool struck();
};

// Of the GPU's pool, once idle memory has been given back.
unsigned long long gpu_bytes_in_use();

}  // namespace zerobind
