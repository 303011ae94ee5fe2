#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/poni.hpp"
#include "core/geometry.hpp"
#include "core/pixels.hpp"

/// Plain values. Meanings, defaults and limits are in settings.schema.json, and only there.
namespace beambroker {

struct InputSettings {
    std::vector<std::string> endpoints;
    int connections{};
    double end_grace_s{};
    size_t buffer_bytes{};
};

enum class DeviceChoice { automatic, gpu, cpu };

struct ComputeSettings {
    DeviceChoice device{};
    int workers{};
};

struct WriterSettings {
    bool enabled{};
    std::string directory;
    uint64_t frames_per_file{};
    int lanes{};
};

struct PublishSettings {
    std::optional<std::string> results;
    std::optional<std::string> preview;
    double preview_rate_Hz{};
};

struct GeometrySettings {
    std::optional<Poni> poni;
    std::optional<double> distance_mm;
    std::optional<PixelPosition> beam_center_px;
    std::optional<double> wavelength_A;
    std::optional<double> pixel_size_mm;
    std::optional<Vec3> rotation_axis;
};

struct AzintSettings {
    bool enabled{};
    uint32_t bins{};
    std::optional<double> q_min_inv_A;
    std::optional<double> q_max_inv_A;
    std::optional<double> polarization_factor;
    bool solid_angle{};
};

struct SpotSettings {
    bool enabled{};
    uint32_t min_pixels{};
    uint32_t max_pixels{};
    int window_px{};
    double sigma_background{};
    double sigma_strong{};
    int64_t count_threshold{};
    double gain{};
    uint32_t max_strong_pixels{};
};

struct AnalysisSettings {
    AzintSettings azint;
    SpotSettings spots;
};

/// One immutable snapshot of all settings.
struct Settings {
    int64_t version = 1;  ///< each result names the snapshot that it was made with
    std::string json;     ///< the whole of it, defaults included

    InputSettings input;
    ComputeSettings compute;
    WriterSettings writer;
    PublishSettings publish;
    std::string status_endpoint;
    std::string log_level;
    double shutdown_analysis_limit_s{};
    std::optional<std::string> instrument_name;
    std::optional<std::string> source_name;
    PixelLimits pixel_limits;
    GeometrySettings geometry;
    AnalysisSettings analysis;
};

using SettingsPtr = std::shared_ptr<const Settings>;

}  // namespace beambroker
