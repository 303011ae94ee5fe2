#include "analysis/plan_memory.hpp"

namespace beambroker {

std::map<const void*, size_t> pixel_arrays_of(const Plan& plan) {
    const size_t pixels = size_t{plan.inputs.width} * plan.inputs.height;
    std::map<const void*, size_t> arrays{{&plan, pixels / 4}};  // a bit for the mask, and one for the resolution
    const auto add = [&](const auto& array, size_t bytes_per_pixel) {
        if (array) arrays[array.get()] = pixels * bytes_per_pixel;
    };
    add(plan.inputs.mask, sizeof(uint32_t));
    add(plan.tables.find<azint::BinMap>(), sizeof(uint16_t) + sizeof(uint32_t));
    add(plan.tables.find<ncs::MaskedModel>(), 3 * sizeof(float));
    const Settings& settings = *plan.inputs.settings;
    for (const PixelMapPtr& file : settings.mask.files) add(file, sizeof(float));
    add(settings.analysis.azint.binning.dark, sizeof(float));
    add(settings.analysis.azint.binning.flat, sizeof(float));
    return arrays;
}

}  // namespace beambroker
