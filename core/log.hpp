#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "core/non_copyable.hpp"

/// A thin front to spdlog, whose headers are slow to compile and which nvcc cannot read.
namespace beambroker::log {

enum class Level { debug, info, warning, error };

void write(Level level, std::string_view message);

/// As a Session takes it.
std::string level_in_use();

/// Sends the log to standard error for as long as it lives. Lines are written by a thread of their own, so that a
/// stalled terminal or journal never holds up a frame.
class Session : NonCopyable {
public:
    /// `level` is "debug", "info", "warning", "error" or "off".
    explicit Session(std::string_view level);
    ~Session();
};

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
    write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
    write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
    write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
    write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace beambroker::log
