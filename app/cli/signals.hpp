#pragma once

#include <chrono>
#include <csignal>

namespace beambroker::cli {

/// Turns SIGTERM, SIGINT and SIGHUP into something that a loop asks about, and SIGPIPE into a failed write. It must
/// be made before any thread is, since threads inherit which signals are blocked.
class Signals {
public:
    enum class User1 { untouched, stops };
    explicit Signals(User1 user1 = User1::untouched);

    enum class Received { nothing, stop, hangup };
    Received wait(std::chrono::milliseconds limit) const;
    /// Lets these signals end the program again.
    void release() const;

private:
    sigset_t set_{};
};

}  // namespace beambroker::cli
