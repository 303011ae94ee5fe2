#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/non_copyable.hpp"
#include "core/problems.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

/// Reads the detector's own count of the frames that it dropped, through SIMPLON. It only ever sends GET. Arming sets
/// that count to 0, so a reading belongs to a series only if it was taken wholly between its start and the next one's.
class DropCounter : NonCopyable {
public:
    struct Count {
        std::optional<uint64_t> frames;
        bool final = false;  ///< read after the series had ended
    };

    /// One series' share of the readings.
    struct Watch;
    using WatchPtr = std::shared_ptr<Watch>;

    /// `url` is http://HOST or http://HOST:PORT.
    DropCounter(const std::string& url, Problems& problems);
    ~DropCounter();

    // These three never wait for the detector.
    WatchPtr series_starts();
    void series_ends(Watch& watch);
    Count count(const Watch& watch) const;
    /// Waits a moment at most.
    Count wait_for_final(const Watch& watch) const;

private:
    class Client;

    void poll();

    Problems& problems_;
    std::unique_ptr<Client> client_;
    mutable std::mutex mutex_;
    mutable std::condition_variable changed_;
    WatchPtr current_;
    bool answering_ = true;
    Periodic poller_;
};

}  // namespace beambroker
