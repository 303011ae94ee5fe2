#include "broker/link/sharer.hpp"

namespace beambroker::link {

uint64_t Sharer::number_of(const std::shared_ptr<const void>& object) const {
    const auto found = shared_.find(object);
    return found == shared_.end() ? 0 : found->second;
}

uint64_t Sharer::share(const std::shared_ptr<const void>& object, const std::function<Sharing(uint64_t)>& describe) {
    if (!object || shared_.contains(object)) return number_of(object);
    const uint64_t number = ++numbered_;
    send_(describe(number));
    return shared_[object] = number;
}

uint64_t Sharer::share(const SettingsPtr& settings) {
    return share(settings, [&](uint64_t object) {
        ShareSettings message{object, settings->json, settings->version, {}};
        if (const auto& file = settings->geometry.from_file) message.geometry = *file;
        for (const NamedMap& named : settings->maps)
            message.maps.push_back(share(named.map, [&](uint64_t number) { return ShareMap{number, *named.map}; }));
        return message;
    });
}

uint64_t Sharer::share(const SharedArray<uint32_t>& mask) {
    return share(mask, [&](uint64_t object) {
        return ShareMask{object, mask->size(), encode_chunk(bytes_of(*mask), Encoding::bslz4, sizeof(uint32_t))};
    });
}

CalibrationArrays Sharer::share(const jungfrau::Calibration& calibration) {
    const auto numbers = [this](const SharedArray<float>& array) {
        return share(array, [&](uint64_t object) { return ShareNumbers{object, *array}; });
    };
    return {numbers(calibration.gain_ADU_per_keV), numbers(calibration.pedestal_ADU)};
}

uint64_t Sharer::share(const PlanPtr& plan) {
    const StageInputs& inputs = plan->inputs;
    return share(plan, [&](uint64_t object) {
        return SharePlan{object, share(inputs.settings), share(inputs.mask),
                         share(inputs.calibration.value_or(jungfrau::Calibration{})), inputs};
    });
}

uint64_t Sharer::share(const StageInputPtr& input) {
    return share(input, [&shared = *input](uint64_t object) {
        return ShareInput{object, typeid(shared).name(), shared.encode()};
    });
}

void Sharer::forget_the_expired() {
    std::erase_if(shared_, [&](const auto& shared) {
        if (!shared.first.expired()) return false;
        send_(Forget{shared.second});
        return true;
    });
}

}  // namespace beambroker::link
