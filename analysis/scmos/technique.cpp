#include "analysis/scmos/technique.hpp"

#include <nlohmann/json.hpp>

#include "analysis/scmos/settings.hpp"
#include "analysis/scmos/stage.hpp"
#include "core/error.hpp"

namespace beambroker {

ncs::PerPixel ncs::Settings::per_pixel(const char* key, const char* dataset, const char* bound,
                                       const char* description) const {
    const nlohmann::json value =
        raw(key, fmt::format(R"({{"type": ["number", "string", "null"], "default": null, "minLength": 1{}}})", bound),
            description);
    if (value.is_number()) return value.get<double>();
    if (value.is_string()) return read_map(key, value.get<std::string>(), enabled);
    if (calibration_file) return read_map("calibration_file", *calibration_file + "::/" + dataset, enabled);
    if (enabled) fail("analysis.ncs needs {}, or a calibration_file from `beambroker calibrate`", key);
    return 0.0;
}

void ncs::Settings::check() {
    if (options.tile_px % 2 != 0) fail("analysis.ncs.tile_px must be even, not {}", options.tile_px);
    if (options.custom_mask) options.mask = MaskKind::custom;
    if (!enabled || options.mask == MaskKind::gaussian || options.mask == MaskKind::custom) return;
    for (const auto& [key, value] : {std::pair{"pixel_um", options.pixel_um},
                                     {"numerical_aperture", options.numerical_aperture},
                                     {"wavelength_um", options.wavelength_um}}) {
        if (value == 0)
            fail("analysis.ncs.mask.{} is needed for this kind of mask; the kind \"gaussian\" needs no optics", key);
    }
}

namespace {

/// Corrects the noise of sCMOS cameras.
class Scmos final : public Technique {
    void read_settings(const SettingsGroup& analysis, TypeMap& into) const override {
        into.set(analysis.read<ncs::Settings>("ncs", "Noise correction for sCMOS cameras."));
    }

    std::vector<StageKind> stages() const override { return {StageKind::of<NcsStage>()}; }
};

}  // namespace

TechniquePtr scmos_technique() {
    return std::make_shared<Scmos>();
}

}  // namespace beambroker
