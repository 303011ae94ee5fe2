#pragma once

#include <condition_variable>

#include "broker/cluster/leader.hpp"
#include "input/frame_source.hpp"

namespace beambroker {
class Broker;
}

namespace beambroker::ranks {

/// On rank 0 of `process`: tells each rank which frames to read, as fast as it gets through them, and gives them to
/// the broker in the order of their ids, as one process would.
class FrameScheduler {
public:
    FrameScheduler(Leader& leader, Broker& broker, FrameSource& source);

    /// Assigns frames for about that long. False once the broker has had every frame that it will get.
    bool schedule_for(std::chrono::milliseconds time);
    /// Assigns no further frames.
    void stop();

private:
    struct RankLoad {
        size_t workers = 1;
        uint64_t assigned = 0;
        uint64_t done = 0;
    };
    /// The frames outlive the scheduler.
    struct Loads {
        std::mutex mutex;
        std::condition_variable changed;
        std::vector<RankLoad> loads;
    };

    /// With the loads' mutex held.
    std::optional<size_t> next_rank() const;
    void take(Frame frame);

    Leader& leader_;
    Broker& broker_;
    FrameSource& source_;
    const Clock::time_point began_ = Clock::now();
    const std::shared_ptr<Loads> loads_ = std::make_shared<Loads>();
    uint64_t assigned_ = 0;
    uint64_t end_;

    std::mutex order_mutex_;
    std::map<uint64_t, Frame> early_;
    std::atomic<uint64_t> given_ = 0;

    PendingWork::Ticket listening_;
    TaskThread reader_{"read", bounded_elsewhere};
};

}  // namespace beambroker::ranks
