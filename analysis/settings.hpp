#pragma once

#include "config/settings.hpp"

/// The settings of the stages that all techniques share. These stages read each other's.
namespace beambroker {

enum class RadialUnit { q, two_theta };
enum class Split { none, bbox, full };
enum class ErrorModel { poisson, azimuthal, hybrid };

/// The bins of the profile, and the corrections of its pixels.
struct BinSettings : SettingsGroup {
    uint32_t bins = get<uint32_t>("bins", 1000, {.min = 1, .max = 65000}, "Bins of equal width in `unit`.");
    RadialUnit unit =
        choice<RadialUnit>("unit", "q", {{"q", RadialUnit::q}, {"2theta", RadialUnit::two_theta}}, "The radial axis.");
    std::optional<double> q_min_inv_A = optional<double>(
        "q_min_inv_A", {.min = 0}, "Lower edge of the first bin; null for the least q on the detector.");
    std::optional<double> q_max_inv_A = optional<double>(
        "q_max_inv_A", {.above = 0}, "Upper edge of the last bin; null for the greatest q on the detector.");
    std::optional<double> two_theta_min_deg = optional<double>(
        "two_theta_min_deg", {.min = 0, .max = 180}, "The lower edge of the first bin, in place of `q_min_inv_A`.");
    std::optional<double> two_theta_max_deg = optional<double>(
        "two_theta_max_deg", {.above = 0, .max = 180}, "The upper edge of the last bin, in place of `q_max_inv_A`.");
    uint32_t sectors = get<uint32_t>("sectors", 1, {.min = 1, .max = 3600},
                                     "Above 1, a profile is also given for each of this many equal parts of the "
                                     "azimuth. Sectors times bins is at most 65000.");
    Split split = choice<Split>(
        "split", "none", {{"none", Split::none}, {"bbox", Split::bbox}, {"full", Split::full}},
        "Whether a pixel goes whole to the bin of its centre, is spread evenly over its extent in the radial unit and "
        "the "
        "azimuth, or is shared out by area. The clipped profile and the spot finder always take whole pixels.");
    std::optional<double> polarization_factor =
        get<std::optional<double>>("polarization_factor", 0.99, {.min = -1, .max = 1},
                                   "(horizontal - vertical) / (horizontal + vertical); null for no correction.");
    bool solid_angle = flag("solid_angle", true, "Whether pixels are corrected for their solid angle.");
    PixelMapPtr dark = map(
        "dark_file", true,
        "An image that is subtracted for the profile. Spots and ROIs are from raw values, with neither dark nor flat.");
    PixelMapPtr flat = map("flat_file", true,
                           "Each pixel's sensitivity, by which it is divided. Pixels with none above 0 are left out.");

    bool operator==(const BinSettings&) const = default;
};

struct ClipSettings : SettingsGroup {
    bool enabled = flag("enabled", false, "Whether it is worked out.");
    double sigma = get<double>(
        "sigma", 5, {.min = 0, .max = 1000},
        "A pixel is discarded beyond this many spreads from its bin's mean, or Chauvenet's number if that is more.");
    int passes = get<int>("passes", 5, {.min = 1, .max = 20}, "Rounds of discarding.");
    ErrorModel error_model = choice<ErrorModel>(
        "error_model", "hybrid",
        {{"hybrid", ErrorModel::hybrid}, {"poisson", ErrorModel::poisson}, {"azimuthal", ErrorModel::azimuthal}},
        "`hybrid` clips by the scatter and reports Poisson errors.");
};

struct AzintSettings : SettingsGroup {
    bool enabled = flag("enabled", true, "Whether the profile is worked out.");
    BinSettings binning{static_cast<const SettingsGroup&>(*this)};
    ErrorModel error_model = choice<ErrorModel>(
        "error_model", "poisson", {{"poisson", ErrorModel::poisson}, {"azimuthal", ErrorModel::azimuthal}},
        "Errors and spread from counting statistics, or from the scatter of a bin's pixels.");
    ClipSettings clip = read<ClipSettings>("clip", "The sigma-clipped profile.");

    void check() const;
};

enum class SpotMethod { dispersion, adaptive };

struct SpotSettings : SettingsGroup {
    static constexpr uint32_t usual_min_pixels = 3;

    bool enabled = flag("enabled", true, "Whether spots are looked for.");
    SpotMethod method = choice<SpotMethod>(
        "method", "dispersion", {{"dispersion", SpotMethod::dispersion}, {"adaptive", SpotMethod::adaptive}},
        "How strong pixels are told from the background: by the window round each, or by its ring of the profile.");
    std::optional<uint32_t> given_min_pixels =
        get<std::optional<uint32_t>>("min_pixels", usual_min_pixels, {.min = 1, .max = 30000},
                                     "The smallest spot. With null, each still takes whichever of 3, 2 and 1 indexes "
                                     "best, and other frames take 3.");
    uint32_t max_pixels = get<uint32_t>("max_pixels", 1000, {.min = 1, .max = 30000}, "The largest spot.");
    std::optional<double> d_min_A = optional<double>("d_min_A", {.above = 0, .max = 1e6}, "The high-resolution limit.");
    std::optional<double> d_max_A = optional<double>("d_max_A", {.above = 0, .max = 1e6}, "The low-resolution limit.");
    int window_px = read_window();
    double sigma_background =
        get<double>("sigma_background", 6, {.min = 0, .max = 1000},
                    "For `dispersion`: how far the window's variance must exceed a Poisson variance.");
    double sigma_strong = get<double>("sigma_strong", 3, {.min = 0, .max = 1000},
                                      "For `dispersion`: how far the pixel must exceed the window's mean.");
    double ring_sigma =
        get<double>("ring_sigma", 4, {.min = 1, .max = 1000},
                    "For `adaptive`: how many deviations the pixel must stand above its ring's background.");
    double false_pixel_rate =
        get<double>("false_pixel_rate", 0.0001, {.min = 1e-12, .max = 0.1},
                    "For `adaptive`: the greatest chance that Poisson noise makes a pixel strong.");
    int64_t count_threshold =
        get<int64_t>("count_threshold", 0, {.min = 0, .max = 4'294'967'295}, "A strong pixel is above this value.");
    double gain = get<double>("gain", 1, {.above = 0, .max = 1e6}, "Pixel value per photon.");
    uint32_t max_strong_pixels = get<uint32_t>("max_strong_pixels", 250'000, {.min = 1, .max = 1e7},
                                               "A frame with more is flagged as an overflow and gets no spots.");

    uint32_t min_pixels = given_min_pixels.value_or(usual_min_pixels);  ///< of the spots that are labelled
    bool choose_min_pixels = false;  ///< a later stage may take spots smaller than `usual_min_pixels`

    bool adaptive() const { return enabled && method == SpotMethod::adaptive; }
    int read_window() const;
    void check() const;
};

struct BackgroundSettings : SettingsGroup {
    double d_min_A = get<double>("d_min_A", 3, {.above = 0, .max = 1e6}, "The high-resolution end.");
    double d_max_A = get<double>("d_max_A", 5, {.above = 0, .max = 1e6}, "The low-resolution end.");

    void check() const { check_below("d_min_A", d_min_A, "d_max_A", d_max_A); }
};

struct IceSettings : SettingsGroup {
    std::vector<double> rings_d_A =
        get<std::vector<double>>("rings_d_A", {3.9, 3.67, 3.44, 2.67, 2.25, 2.07, 1.95, 1.92, 1.88},
                                 {.above = 0, .max = 1e6, .max_items = 64}, "The rings; an empty list for none.");
    double half_width_inv_A =
        get<double>("half_width_inv_A", 0.02, {.above = 0, .max = 1}, "How far a ring reaches to either side in q.");
    double threshold =
        get<double>("threshold", 1.03, {.min = 1, .max = 1e6}, "A frame with a higher score is flagged as icy.");
};

struct OverloadSettings : SettingsGroup {
    double saturation_share = get<double>("saturation_share", 0.8, {.above = 0, .max = 1},
                                          "The share of the saturation value that spot pixels should stay under.");
    int64_t stray_pixels =
        get<int64_t>("stray_pixels", 5, {.min = 0, .max = 268'435'456},
                     "Up to this many saturated pixels are taken for faulty ones, if they touch no spot.");
};

struct FigureSettings : SettingsGroup {
    BackgroundSettings background = read<BackgroundSettings>(
        "background", "The background estimate: the mean of the profile between two resolutions.");
    IceSettings ice = read<IceSettings>("ice", "The ice score, and which spots are flagged as ice.");
    int64_t hit_min_spots =
        group("hit", "The hit flag.")
            .get<int64_t>("min_spots", 10, {.min = 1, .max = 1e6}, "A hit has this many spots outside the ice rings.");
    OverloadSettings overload = read<OverloadSettings>("overload", "The overload warning.");
};

struct SharedSettings : SettingsGroup {
    std::optional<bool> statistics =
        group("statistics", "Pixel statistics. They also come whenever a stage other than the ROIs runs.")
            .optional<bool>(
                "enabled", {},
                "Whether pixel statistics are calculated. With null they are, unless there are regions of interest.");
    AzintSettings azint = read<AzintSettings>("azint", "The azimuthal profile.");
    SpotSettings spots = read<SpotSettings>("spots", "Spot finding.");
    std::map<std::string, Region> rois =
        read_regions(*this, true, "rois", "Regions of interest by name, at most 256. Null removes one, or all.");
    FigureSettings figures{static_cast<const SettingsGroup&>(*this)};

    /// Each has a histogram of some kilobytes on every worker.
    static constexpr uint32_t most_rings = 10000;
    /// Whether the profile's pass also finds the background under the spots.
    bool clips_rings() const { return spots.enabled && azint.binning.bins <= most_rings; }
    void check() const;
};

}  // namespace beambroker
