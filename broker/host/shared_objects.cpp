#include "broker/host/shared_objects.hpp"

#include "analysis/technique.hpp"
#include "config/load.hpp"

namespace beambroker::host {

void SharedObjects::obey(link::ShareMap request) {
    objects_[request.object] = std::make_shared<const PixelMap>(std::move(request.map));
}

void SharedObjects::obey(const link::ShareSettings& request) {
    std::vector<PixelMapPtr> maps;
    maps.reserve(request.maps.size());
    for (const uint64_t map : request.maps) maps.push_back(find<PixelMapPtr>(map));
    objects_[request.object] = restore_settings(request.json, request.version, maps, request.geometry, declarations_);
}

void SharedObjects::obey(const link::ShareMask& request) {
    const Bytes bytes =
        decode_chunk(request.compressed, {Encoding::bslz4, sizeof(uint32_t), request.pixels * sizeof(uint32_t)});
    std::vector<uint32_t> mask(request.pixels);
    std::ranges::copy(bytes, writable_bytes_of(mask).begin());
    objects_[request.object] = share(std::move(mask));
}

void SharedObjects::obey(link::SharePlan request) {
    request.other_inputs.settings = find<SettingsPtr>(request.settings);
    request.other_inputs.mask = find<SharedArray<uint32_t>>(request.mask);
    if (auto& calibration = request.other_inputs.calibration) fill(*calibration, request.calibration);
    objects_[request.object] = last_plan_ = build_plan(std::move(request.other_inputs), last_plan_);
}

void SharedObjects::obey(const link::ShareInput& request) {
    for (const StageKind& kind : techniques_of(declarations_).stages()) {
        if (request.type == kind.input_type) objects_[request.object] = kind.decode_input(request.encoded);
    }
}

void SharedObjects::obey(const link::Forget& request) {
    objects_.erase(request.object);
}

}  // namespace beambroker::host
