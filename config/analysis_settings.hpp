#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/region.hpp"
#include "config/saxs_settings.hpp"
#include "core/lattice.hpp"
#include "core/pixel_map.hpp"

/// The `analysis` and `mask` groups of the settings.
namespace beambroker {

enum class RadialUnit { q, two_theta };
enum class ErrorModel { poisson, azimuthal, hybrid };

/// The bins of the profile, and the corrections of its pixels.
struct BinSettings {
    uint32_t bins{};
    RadialUnit unit{};
    std::optional<double> q_min_inv_A;
    std::optional<double> q_max_inv_A;
    std::optional<double> two_theta_min_deg;
    std::optional<double> two_theta_max_deg;
    uint32_t sectors{};
    std::optional<double> polarization_factor;
    bool solid_angle{};
    PixelMapPtr dark;
    PixelMapPtr flat;

    bool operator==(const BinSettings&) const = default;
};

struct ClipSettings {
    bool enabled{};
    double sigma{};
    int passes{};
    ErrorModel error_model{};
};

struct AzintSettings {
    bool enabled{};
    BinSettings binning;
    ErrorModel error_model{};
    ClipSettings clip;
};

enum class SpotMethod { dispersion, adaptive };

struct SpotSettings {
    bool enabled{};
    SpotMethod method{};
    uint32_t min_pixels{};     ///< of the spots that are labelled
    bool choose_min_pixels{};  ///< the indexer may take spots smaller than `usual_min_pixels`
    uint32_t max_pixels{};
    std::optional<double> d_min_A;
    std::optional<double> d_max_A;
    int window_px{};
    double sigma_background{};
    double sigma_strong{};
    double ring_sigma{};
    double false_pixel_rate{};
    int64_t count_threshold{};
    double gain{};
    uint32_t max_strong_pixels{};

    static constexpr uint32_t usual_min_pixels = 3;

    bool adaptive() const { return enabled && method == SpotMethod::adaptive; }
};

struct IceSettings {
    std::vector<double> rings_d_A;
    double half_width_inv_A{};
    double threshold{};
};

struct FigureSettings {
    double background_d_min_A{};
    double background_d_max_A{};
    IceSettings ice;
    int64_t hit_min_spots{};
    double saturation_share{};
    int64_t stray_pixels{};
};

struct BeamSettings {
    bool enabled{};
    uint64_t frames{};
};

struct IndexSettings {
    bool enabled{};
    std::optional<UnitCell> unit_cell;
    std::optional<std::string> space_group;
    std::optional<char> centering;  ///< of that space group
    double length_tolerance{};
    double angle_tolerance_deg{};
    double index_tolerance{};
    uint32_t min_spots{};
    double min_share{};
    uint32_t max_lattices{};
    double max_cell_A{};
    double wedge_deg{};
};

enum class RadialBackground { off, on, automatic };

struct IntegrateSettings {
    bool enabled{};
    std::optional<double> d_min_A;
    double radius_px{};
    double background_inner_px{};
    double background_outer_px{};
    RadialBackground radial_background{};
};

struct GridSettings {
    double peak_share{};
    int64_t min_spots{};
};

enum class VetoMode { off, mark, drop };

struct VetoSettings {
    VetoMode mode{};
    double blank_share{};
    double wait_s{};
};

struct ImagingSettings;

struct AnalysisSettings {
    std::optional<bool> statistics;
    AzintSettings azint;
    SpotSettings spots;
    std::map<std::string, Region> rois;
    FigureSettings figures;
    BeamSettings beam;
    IndexSettings index;
    IntegrateSettings integrate;
    GridSettings grid;
    VetoSettings veto;
    saxs::Settings saxs;
    std::shared_ptr<const ImagingSettings> imaging;

    /// Each has a histogram of some kilobytes on every worker.
    static constexpr uint32_t most_rings = 10000;
    /// Whether the profile's pass also finds the background under the spots.
    bool clips_rings() const { return spots.enabled && azint.binning.bins <= most_rings; }
};

struct MaskSettings {
    std::vector<PixelMapPtr> files;
    std::map<std::string, Region> shapes;
    std::vector<Run> runs;
    std::optional<std::array<uint32_t, 2>> runs_size_px;

    bool operator==(const MaskSettings&) const = default;
};

}  // namespace beambroker
