#pragma once

#include <optional>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "config/ncs_options.hpp"
#include "core/tomography.hpp"

/// The groups `analysis.ncs` and `analysis.tomography` of the settings.
namespace beambroker {

struct NamedFiles;

namespace ncs {

struct Settings {
    bool enabled{};
    bool store{};
    PerPixel offset;
    PerPixel gain;
    PerPixel variance;
    Options options;
};

}  // namespace ncs

namespace tomography {

/// What the pixels of a projection are.
enum class Input { intensity, transmission, attenuation };

struct Settings {
    bool enabled{};
    std::optional<uint32_t> row;
    std::vector<uint32_t> further_rows;
    Input input{};
    PixelMapPtr dark;
    PixelMapPtr flat;
    std::optional<uint32_t> stripe_window_px;
    std::optional<double> rotation_axis_px;
    Filter filter{};
    std::optional<uint32_t> size_px;
    double preview_interval_s{};
    uint32_t preview_size_px{};
    size_t memory_bytes{};
};

}  // namespace tomography

struct ImagingSettings {
    ncs::Settings ncs;
    tomography::Settings tomography;

    /// All that were read from files.
    std::vector<PixelMapPtr> maps() const;
};

/// It takes what the schema has passed.
ImagingSettings read_imaging(const nlohmann::json& analysis, const NamedFiles& files);

}  // namespace beambroker
