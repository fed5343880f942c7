#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace zerobind {

// What `make` returned for this key before, in any process, or else what it returns now. The files are in
// $XDG_CACHE_HOME/zerobind or ~/.cache/zerobind. One that is damaged or cannot be written only costs time.
std::string cached_on_disk(std::string_view key, const std::function<std::string()>& make);

}  // namespace zerobind
