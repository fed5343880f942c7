#pragma once

#include "callee.hpp"

namespace zerobind::python {

// The part of zerobind.Session that each call goes through.
class Session : public Callee {
 public:
  Session(nb::handle model, const char* device, std::uint32_t flags, std::size_t replay_memory,
          const nb::dict& session_options, const nb::dict& provider_options, nb::handle output_type);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  zb_session* get() const { return handle_; }

 private:
  zb_session* handle_ = nullptr;
};

void bind_session(nb::module_& module);

}  // namespace zerobind::python
