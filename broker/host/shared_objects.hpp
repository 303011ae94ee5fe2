#pragma once

#include <map>

#include "analysis/plan.hpp"
#include "broker/link/work.hpp"

namespace beambroker::host {

/// The copies of what a Sharer has shared. One thread uses it.
class SharedObjects {
public:
    explicit SharedObjects(DeclarationsPtr declarations) : declarations_{std::move(declarations)} {}

    void take(link::Sharing sharing) {
        std::visit([this](auto& message) { obey(std::move(message)); }, sharing);
    }

    /// Null if there is none.
    template <class Pointer>
    Pointer find(uint64_t object) const {
        const auto found = objects_.find(object);
        return found == objects_.end() ? nullptr : std::get<Pointer>(found->second);
    }

    void fill(jungfrau::Calibration& calibration, const link::CalibrationArrays& arrays) const {
        calibration.gain_ADU_per_keV = find<SharedArray<float>>(arrays.gain);
        calibration.pedestal_ADU = find<SharedArray<float>>(arrays.pedestal);
    }

private:
    void obey(link::ShareMap request);
    void obey(const link::ShareSettings& request);
    void obey(const link::ShareMask& request);
    void obey(link::ShareNumbers request) { objects_[request.object] = share(std::move(request.values)); }
    void obey(link::SharePlan request);
    void obey(const link::ShareInput& request);
    void obey(const link::Forget& request);

    const DeclarationsPtr declarations_;
    std::map<uint64_t,
             std::variant<PixelMapPtr, SettingsPtr, SharedArray<uint32_t>, SharedArray<float>, PlanPtr, StageInputPtr>>
        objects_;
    PlanPtr last_plan_;
};

}  // namespace beambroker::host
