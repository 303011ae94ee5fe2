#pragma once

#include <map>

#include "analysis/plan.hpp"
#include "broker/link/work.hpp"

namespace beambroker::link {

/// Gives another process a copy of each object, once. One thread at a time uses it.
class Sharer {
public:
    /// The objects' numbers are above `numbered`.
    Sharer(std::function<void(Sharing)> send, uint64_t numbered) : send_{std::move(send)}, numbered_{numbered} {}

    // Each gives the object's number.
    uint64_t share(const SettingsPtr& settings);
    uint64_t share(const SharedArray<uint32_t>& mask);
    CalibrationArrays share(const jungfrau::Calibration& calibration);
    uint64_t share(const PlanPtr& plan);
    uint64_t share(const StageInputPtr& input);
    /// 0 if it has not been shared.
    uint64_t number_of(const std::shared_ptr<const void>& object) const;
    /// Has the copies of the objects that are gone freed.
    void forget_the_expired();

private:
    /// The first time, `describe` is given the number, and makes the message.
    uint64_t share(const std::shared_ptr<const void>& object, const std::function<Sharing(uint64_t)>& describe);

    const std::function<void(Sharing)> send_;
    uint64_t numbered_;
    std::map<std::weak_ptr<const void>, uint64_t, std::owner_less<>> shared_;
};

}  // namespace beambroker::link
