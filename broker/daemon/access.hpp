#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "core/error.hpp"
#include "core/problems.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

/// Where a request came from.
struct Caller {
    enum class Door {
        own,  ///< the daemon's own process
        loopback,
        network,  ///< a socket that other machines may reach
    };

    Door door = Door::network;
    std::optional<std::string> token;
};

/// A change that lacks the right token.
class NeedsToken : public Error {
public:
    using Error::Error;
};

/// Throws unless the file holds a token. No message quotes its content.
std::string read_token(const std::string& file);

/// Decides who may change anything.
class Access {
public:
    /// Throws if the file cannot be used. It is then read again every second.
    Access(const std::optional<std::string>& token_file, Problems& problems);

    bool needs_token(Caller::Door door) const;
    /// Throws NeedsToken unless the caller may.
    void check(const Caller& caller) const;

private:
    bool has_file_;
    mutable std::mutex mutex_;
    std::string token_;  // empty while the file cannot be used
    std::optional<Periodic> reader_;
};

}  // namespace beambroker
