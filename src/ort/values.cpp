#include "ort/values.hpp"

namespace zerobind::ort {

DeviceId device_of(Ort::ConstMemoryInfo memory) {
  const bool on_gpu = memory.GetDeviceType() == OrtMemoryInfoDeviceType_GPU &&
                      memory.GetDeviceMemoryType() == OrtDeviceMemoryType_DEFAULT;
  return on_gpu ? DeviceId{memory.GetDeviceId()} : kHost;
}

View view_of(Ort::ConstValue tensor) {
  ONNXTensorElementDataType code{};
  const std::int64_t* shape = nullptr;
  std::size_t rank = 0;
  Ort::ThrowOnError(Ort::GetApi().GetTensorElementTypeAndShapeDataReference(tensor, &code, &shape, &rank));
  const auto type = element_type_from_onnx(code);
  if (!type) fail(Fault::model, "ONNX's element type ", code, " is not supported");
  return View::dense(const_cast<void*>(tensor.GetTensorRawData()), device_of(tensor.GetTensorMemoryInfo()), *type,
                     Dims(std::span(shape, rank)));
}

Ort::Value borrow(const View& view, const OrtMemoryInfo* memory) {
  return Ort::Value::CreateTensor(memory, view.data, view.bytes(), view.shape.data(), view.shape.size(),
                                  static_cast<ONNXTensorElementDataType>(view.type));
}

}  // namespace zerobind::ort
