#!/usr/bin/env bash
# Builds the core with each sanitizer and runs its tests, then fuzzes it. `make sanitize` calls this with BUILD.
set -euo pipefail
build=$(realpath "$1")
ZEROBIND_ORT_LIBRARY=$(python -c 'import glob, site; print(*glob.glob(site.getsitepackages()[0] + "/onnxruntime/capi/libonnxruntime.so.*"))')
export ZEROBIND_ORT_LIBRARY
# A test asks for more memory than there is.
export ASAN_OPTIONS=allocator_may_return_null=1 TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1

for sanitizers in address,undefined,fuzzer-no-link thread; do
  folder=$build/${sanitizers%%,*}
  CC=$build/clang/bin/clang CXX=$build/clang/bin/clang++ cmake -GNinja -S . -B "$folder" --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG='-O1 -g1' -DZEROBIND_TESTS=ON -DZEROBIND_SANITIZE="$sanitizers"
  cmake --build "$folder" --target core_tests api_tests -- --quiet
  # NVRTC is not ours to check.
  "$folder/bin/core_tests" --gtest_brief=1 --gtest_filter=-Kernels.*Compile*
  "$folder/bin/api_tests" --gtest_brief=1 --gtest_filter=-OnGpu.*
done
cmake --build "$build/address" --target fuzz_descriptors -- --quiet
"$build/address/bin/fuzz_descriptors" -seed=1 -runs=300000 -max_len=200 -verbosity=0 -print_funcs=0 -artifact_prefix="$build/" 2>&1 |
  sed "/^###### Recommended/,/^###### End/d"
