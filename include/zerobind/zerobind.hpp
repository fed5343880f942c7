// zerobind for C++20: move-only owners over zerobind.h, whose rules for streams and threads hold here too.
#pragma once

#include "zerobind/cpp/frames.hpp"
#include "zerobind/cpp/session.hpp"
