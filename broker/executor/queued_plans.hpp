#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "analysis/plan.hpp"

namespace beambroker {

/// Bounds the memory of the plans that frames wait with. A change of the settings or a new series can bring a mask and
/// tables of its own, which the queue's count of its frames' bytes does not show. Any thread may use it.
class QueuedPlans {
public:
    struct Entry {
        PlanPtr plan;
        std::atomic<bool> crowded_out = false;  ///< its frames are to be skipped
    };
    /// A plan counts for as long as anything holds its place.
    using Place = std::shared_ptr<Entry>;

    /// The limit is on what the latest two plans do not hold anyway.
    explicit QueuedPlans(size_t capacity_bytes) : capacity_bytes_{capacity_bytes} {}

    Place enter(const PlanPtr& plan);

private:
    void crowd_out_the_oldest();

    const size_t capacity_bytes_;
    std::mutex mutex_;
    std::deque<std::weak_ptr<Entry>> entries_;  // the newest first
};

}  // namespace beambroker
