// libFuzzer's target: descriptors of any shape, stride, pitch and type get a result or an error, and never a crash.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <zerobind/zerobind.hpp>

namespace {

class Bytes {
 public:
  explicit Bytes(std::span<const uint8_t> all) : rest_(all) {}

  template <class Value>
  Value take() {
    Value value{};
    const size_t count = std::min(sizeof value, rest_.size());
    if (count > 0) std::memcpy(&value, rest_.data(), count);
    rest_ = rest_.subspan(count);
    return value;
  }

  // Mostly small, so that many descriptors are valid.
  int64_t number() {
    const auto small = take<int8_t>();
    return small == INT8_MAX ? take<int64_t>() : small / 4;
  }

  template <size_t kCount>
  const char* one_of(const std::array<const char*, kCount>& names) {
    return names[take<uint8_t>() % kCount];
  }

 private:
  std::span<const uint8_t> rest_;
};

// Whether the memory is there is the caller's promise, so the sanitizer is given only descriptors that keep it.
constexpr int64_t kReach = 1 << 16;
std::array<uint8_t, 2 * kReach> memory;

bool stays_within_memory(const zb::Tensor& tensor) {
  auto reach = static_cast<double>(tensor.size());
  for (size_t axis = 0; axis < tensor.shape().size(); ++axis) {
    reach += static_cast<double>(tensor.shape()[axis]) * std::abs(static_cast<double>(tensor.strides()[axis]));
  }
  return (reach + 16) * 16 < kReach;
}

zb::Tensor take_tensor(Bytes& bytes) {
  std::vector<int64_t> shape(bytes.take<uint8_t>() % 19);
  std::vector<int64_t> strides(bytes.take<uint8_t>() % 2 * shape.size());
  for (int64_t& size : shape) size = bytes.number();
  for (int64_t& stride : strides) stride = bytes.number();
  const std::array types{zb::type_of<float>, zb::type_of<uint8_t>, zb::type_of<uint16_t>, zb::type_of<int64_t>,
                         bytes.take<DLDataType>()};
  const DLDataType type = types[bytes.take<uint8_t>() % types.size()];
  zb::Tensor tensor =
      zb::Tensor::from_pointer(&memory[kReach + bytes.take<uint8_t>() % 16], type, shape, {"cpu"}, strides);
  if (!stays_within_memory(tensor)) throw zb::InputError("too far");
  return tensor;
}

zb::Frame take_frame(Bytes& bytes) {
  const zb::Encoding encoding{bytes.one_of(std::array{"nv12", "i420", "p010", "bgra", "rgb_planar", "grey", ""}),
                              bytes.one_of(std::array<const char*, 2>{"bt709", nullptr})};
  if (bytes.take<uint8_t>() % 2 == 0) {
    const zb::Tensor pixels = take_tensor(bytes);
    return zb::Frame::from_tensors({pixels}, encoding);
  }
  std::vector<zb_plane> planes(bytes.take<uint8_t>() % 5);
  for (zb_plane& plane : planes) plane = {&memory[bytes.take<uint8_t>()], bytes.number()};
  zb::Frame frame = zb::Frame::from_planes(planes, bytes.number(), bytes.number(), encoding, {"cpu"});
  const auto is_far = [&](zb_plane plane) { return plane.pitch * (frame.info().height + 2) * 4 > kReach; };
  if (std::ranges::any_of(planes, is_far)) throw zb::InputError("too far");
  return frame;
}

void prepare_frame(Bytes& bytes) {
  zb::Preprocess prepare(bytes.number() % 64, bytes.number() % 64,
                         {.device = "cpu",
                          .fit = bytes.one_of(std::array{"letterbox", "stretch", "cover"}),
                          .type = bytes.one_of(std::array{"float32", "uint8"}),
                          .antialias = bytes.take<uint8_t>() % 2 == 0});
  const zb::Frame frame = take_frame(bytes);
  prepare.run({frame});
  const zb::Frame part = frame.crop(bytes.number(), bytes.number(), bytes.number(), bytes.number());
  const zb::Tensor numbers = take_tensor(bytes);
  prepare.to_source(numbers, {part});
  prepare.run({part}, {.regions = &numbers});
}

void use(Bytes bytes) {
  static zb::Session session(std::filesystem::canonical("/proc/self/exe").parent_path() / "models/add_one.onnx",
                             {.device = "cpu", .session_options = {{"intra_op_num_threads", "1"}}});
  const int choice = bytes.take<uint8_t>() % 4;
  if (choice == 0) return prepare_frame(bytes);
  zb::Tensor first = take_tensor(bytes);
  const zb::Tensor second = take_tensor(bytes);
  if (choice == 1) return first.copy_from(second);
  if (choice == 2) return session.run_into({{"x", first}}, {{"y", second}});
  zb::State state(session, {.pairs = {{"y", "x"}}, .initial = {{"x", first}}});
  state.select_rows(second, {{nullptr, static_cast<int32_t>(bytes.number())}});
  state.run();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Bytes bytes({data, size});
  memory.fill(0);
  for (size_t i = 0; i < 4; ++i) memory[kReach + i] = bytes.take<uint8_t>();
  try {
    use(bytes);
  } catch (const zb::InputError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
