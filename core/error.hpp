#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/core.h>

namespace beambroker {

/// A failure whose message is meant for the user: what went wrong, and where.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

template <class Kind = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
    throw Kind(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `work`, and puts "where: " before the message of an Error that it throws.
template <class Work>
auto with_context(const std::string& where, Work&& work) {
    try {
        return std::forward<Work>(work)();
    } catch (const Error& error) {
        fail("{}: {}", where, error.what());
    }
}

}  // namespace beambroker
