#include "frames/frame.hpp"

namespace zerobind::frames {
namespace {

// The kernel holds offsets within a row, and pitches, in 32 bits.
bool is_addressable(const View& plane) {
  const auto element = static_cast<std::int64_t>(size_of(plane.type));
  return plane.is_aligned(size_of(plane.type)) && std::abs(plane.strides[0]) * element <= INT32_MAX &&
         std::abs(plane.strides[1]) * plane.shape[1] * element <= INT32_MAX;
}

}  // namespace

Frame::Frame(const Encoding& encoding, std::vector<Tensor> arrays)
    : format_(encoding.format), arrays_(std::move(arrays)) {
  std::vector<View> views;
  views.reserve(arrays_.size());
  for (const Tensor& array : arrays_) views.push_back(array.view);
  const std::vector<View> planes = find_planes(*format_, views);
  check_size(planes[0].shape[1], planes[0].shape[0]);
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    try {
      arrays_[i].check();
    } catch (const Error& error) {
      fail(error.fault(), "plane ", i, ": ", error.what());
    }
  }
  needs_repacking_ =
      !std::ranges::all_of(planes, is_addressable) || (must_be_dense(*format_, views.size()) && !views[0].is_dense());
  source_.coding = format_->coding;
  source_.matrix = encoding.matrix;
  source_.placement.x.size = static_cast<int>(planes[0].shape[1]);
  source_.placement.y.size = static_cast<int>(planes[0].shape[0]);
  point_at(planes, source_);
}

Frame Frame::from_planes(const Encoding& encoding, std::int64_t width, std::int64_t height,
                         std::span<const RawPlane> planes, const std::shared_ptr<Storage>& storage) {
  const PixelFormat& format = *encoding.format;
  check_size(width, height);
  format.check_plane_count(planes.size());
  const auto element = static_cast<std::int64_t>(size_of(format.type()));
  std::vector<Tensor> arrays;
  RawPlane next = planes[0];
  for (std::size_t i = 0; i < format.planes; ++i) {
    const auto [data, pitch] = i < planes.size() ? planes[i] : next;
    View view = View::dense(data, storage->device().id(), format.type(), format.plane_shape(i, width, height));
    if (data == nullptr) fail(Fault::input, "plane ", i, ": the address is null");
    if (pitch < view.strides[0] * element || pitch % element != 0 || pitch > INT32_MAX) {
      fail(Fault::input, "plane ", i, ": expected a pitch of at least ", view.strides[0] * element,
           " bytes, in whole samples, got ", pitch);
    }
    view.strides[0] = pitch / element;
    arrays.push_back({view, storage, true, true});
    const bool ends_luma = i == 0 && format.coding != Coding::rgb;
    next = {view.data + pitch * (view.shape[0] + (ends_luma ? height % 2 : 0)),
            ends_luma && format.planes == 3 ? (pitch + 1) / 2 : pitch};
  }
  return {encoding, std::move(arrays)};
}

void Frame::point_at(std::span<const View> planes, Source& source) const {
  const auto element = static_cast<std::int64_t>(size_of(format_->type()));
  for (std::size_t channel = 0; channel < 3; ++channel) {
    const auto [index, position] = format_->channels[channel];
    const View& plane = planes[index];
    source.channels[channel] = reinterpret_cast<const unsigned char*>(plane.narrow(2, position, 1).data);
    source.pitches[channel] = static_cast<int>(plane.strides[0] * element);
    source.steps[channel] = static_cast<int>(plane.strides[1] * element);
  }
}

Frame Frame::crop(std::int64_t x, std::int64_t y, std::int64_t width, std::int64_t height) const {
  const Placement& whole = extent();
  if (x < 0 || y < 0 || width < 1 || height < 1 || width > whole.x.size - x || height > whole.y.size - y) {
    fail(Fault::input, "a crop of ", width, " x ", height, " at (", x, ", ", y, ") is empty or outside the frame of ",
         whole.x.size, " x ", whole.y.size);
  }
  Frame part = *this;
  part.source_.placement.x.start += static_cast<int>(x);
  part.source_.placement.y.start += static_cast<int>(y);
  part.source_.placement.x.size = static_cast<int>(width);
  part.source_.placement.y.size = static_cast<int>(height);
  return part;
}

Source Frame::read(Operation& operation) const {
  const DeviceId here = operation.device().id();
  const DeviceId there = arrays_[0].view.device;
  check_device(arrays_[0].view, here);
  for (const Tensor& array : arrays_) operation.reads(array);
  if (there == here && !needs_repacking_) return source_;
  // Pinned memory, which a GPU may still be writing.
  if (const auto writer = arrays_[0].storage->home(); writer && there != here) {
    operation.join(*writer);
    operation.wait();
  }
  std::vector<View> copies;
  copies.reserve(arrays_.size());
  for (const Tensor& array : arrays_) copies.push_back(operation.copy_to(here, array.view));
  Source source = source_;
  point_at(find_planes(*format_, copies), source);
  return source;
}

}  // namespace zerobind::frames
