#include "base/log.hpp"
#include "capi/boundary.hpp"
#include "device/cuda/pointers.hpp"
#include "environment/libraries.hpp"
#include "ort/setup.hpp"

using namespace zerobind;
using namespace zerobind::capi;

namespace {

thread_local std::string last_error;

static_assert(kMaxRank == ZB_MAX_RANK);
static_assert(static_cast<int>(Fault::other) == ZB_ERROR && static_cast<int>(Fault::input) == ZB_INPUT_ERROR &&
              static_cast<int>(Fault::model) == ZB_MODEL_ERROR && static_cast<int>(Fault::setup) == ZB_SETUP_ERROR &&
              static_cast<int>(Fault::out_of_memory) == ZB_OUT_OF_MEMORY);

zb_status report(zb_status status, const char* message) noexcept {
  ignoring_errors([&] { last_error = message; });
  return status;
}

}  // namespace

zb_status zerobind::capi::report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(static_cast<zb_status>(error.fault()), error.what());
  } catch (const std::bad_alloc&) {
    return report(ZB_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return report(ZB_ERROR, error.what());
  } catch (...) {
    return report(ZB_ERROR, "unknown failure");
  }
}

const char* zb_version() { return ZEROBIND_VERSION; }

const char* zb_last_error() { return last_error.c_str(); }

zb_status zb_add_library_directory(const char* directory) {
  return guarded([&] { add_library_directory(&required(directory, "directory")); });
}

void zb_set_log_handler(void (*handler)(int, const char*)) { set_log_handler(handler); }

zb_status zb_diagnose(const zb_finding** findings, size_t* count) {
  return guarded([&] {
    thread_local std::vector<Finding> kept;
    thread_local std::vector<zb_finding> listed;
    listed.clear();
    kept = ort::diagnose();
    for (const auto& [topic, words, fix] : kept)
      listed.push_back({topic.c_str(), words.c_str(), fix.empty() ? nullptr : fix.c_str()});
    required(findings, "findings") = listed.data();
    required(count, "count") = listed.size();
  });
}

zb_status zb_device_from_name(const char* name, DLDevice* device) {
  return guarded([&] { required(device, "device") = device_from_name(&required(name, "name")).dlpack(); });
}

zb_status zb_device_of(const void* address, DLDevice* device) {
  return guarded([&] { required(device, "device") = ask_about_pointer(address).device.dlpack(); });
}

zb_status zb_type_from_name(const char* name, DLDataType* type) {
  return guarded([&] { required(type, "type") = traits(element_type_from_name(&required(name, "name"))).dlpack; });
}

zb_status zb_type_name(DLDataType type, const char** name) {
  return guarded([&] { required(name, "name") = traits(element_type_from_dlpack(type)).name; });
}
