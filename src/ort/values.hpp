#pragma once

#include "base/view.hpp"
#include "ort/api.hpp"

namespace zerobind::ort {

DeviceId device_of(Ort::ConstMemoryInfo memory);
View view_of(Ort::ConstValue tensor);
// The view must be dense.
Ort::Value borrow(const View& view, const OrtMemoryInfo* memory);

}  // namespace zerobind::ort
