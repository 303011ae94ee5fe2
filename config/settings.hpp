#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/analysis_settings.hpp"
#include "config/poni.hpp"
#include "core/fft_backend.hpp"
#include "core/geometry.hpp"
#include "core/pixels.hpp"

/// Plain values. Meanings, defaults and limits are in settings.schema.json, and only there.
namespace beambroker {

enum class StreamProtocol { automatic, v1, v2, camera };
enum class InputSocket { pull, sub };

/// Which of a camera's numbers is frame 0 of a series.
struct FirstFrame {
    enum class Rule { automatic, received, given };

    Rule rule{};
    uint64_t number{};  ///< if it is given
};

struct InputSettings {
    std::vector<std::string> endpoints;
    StreamProtocol protocol{};
    InputSocket socket{};
    bool bind{};
    FirstFrame first_frame;
    int connections{};
    double end_grace_s{};
    double stalled_after_s{};
    size_t buffer_bytes{};
    size_t max_message_bytes{};
    std::optional<std::string> simplon_url;
};

enum class DeviceChoice { automatic, gpu, cpu };
enum class Pinning { none, numa, cores };

struct ComputeSettings {
    DeviceChoice device{};
    int workers{};
    std::vector<int> gpus;
    Pinning pinning{};
    FftBackend fft_backend{};
    bool restart_on_gpu_loss{};
};

struct WriterSettings {
    bool enabled{};
    std::string directory;
    uint64_t frames_per_file{};
    int lanes{};
    double flush_interval_s{};
    double low_space_bytes{};
};

struct PublishSettings {
    std::optional<std::string> results;
    std::optional<std::string> preview;
    double preview_rate_Hz{};
    std::optional<std::string> relay;
    size_t relay_queue_bytes{};
};

struct HttpAddress {
    std::string host;  ///< an IPv6 address has no brackets
    uint16_t port{};
};

struct HttpSettings {
    std::optional<HttpAddress> listen;
    std::vector<std::string> host_names;
};

struct GeometrySettings {
    std::optional<Poni> poni;
    std::optional<Vec3> corner_mm;
    std::optional<Vec3> fast_axis;
    std::optional<Vec3> slow_axis;
    std::optional<double> distance_mm;
    std::optional<PixelPosition> beam_center_px;
    std::optional<double> wavelength_A;
    std::optional<std::array<double, 2>> pixel_size_mm;
    std::optional<Vec3> rotation_axis;
};

/// One immutable snapshot of all settings.
struct Settings {
    int64_t version = 1;  ///< each result names the snapshot that it was made with
    std::string json;     ///< the whole of it, defaults included
    /// For each mask, dark or flat that they name, its absolute `path` and its `checksum`. Empty if they name none.
    std::string named_files_json;

    InputSettings input;
    ComputeSettings compute;
    WriterSettings writer;
    PublishSettings publish;
    std::string status_endpoint;
    HttpSettings http;
    std::optional<std::string> token_file;
    std::string log_level;
    double shutdown_analysis_limit_s{};
    std::optional<std::string> instrument_name;
    std::optional<std::string> source_name;
    std::optional<std::string> channel;
    std::optional<std::string> sensor_material;
    std::optional<double> sensor_thickness_mm;
    PixelLimits pixel_limits;
    GeometrySettings geometry;
    MaskSettings mask;
    AnalysisSettings analysis;
};

using SettingsPtr = std::shared_ptr<const Settings>;

}  // namespace beambroker
