#pragma once

#include "analysis/scattering/fit/fit_settings.hpp"

/// The group `analysis.saxs` of the settings.
namespace beambroker::saxs {

enum class MonitorSource { none, user_data, command, roi };

struct MonitorSettings : SettingsGroup {
    MonitorSource source = choice<MonitorSource>(
        "source", "none",
        {{"none", MonitorSource::none},
         {"user_data", MonitorSource::user_data},
         {"command", MonitorSource::command},
         {"roi", MonitorSource::roi}},
        "Where it comes from: the frame's user data, the command monitor, or the sum of a region.");
    std::string name = get<std::string>(
        "name", "monitor", {}, "The key in the user data, with dots between nested keys; or the region's name.");
    double wait_s = get<double>("wait_s", 1, {.min = 0, .max = 30},
                                "How long a frame's curve waits for the command that brings its value.");
};

enum class AverageTest { both, chi2, runs, none };

struct AverageSettings : SettingsGroup {
    AverageTest test = choice<AverageTest>("test", "both",
                                           {{"both", AverageTest::both},
                                            {"chi2", AverageTest::chi2},
                                            {"runs", AverageTest::runs},
                                            {"none", AverageTest::none}},
                                           "How a frame is compared with the first: by chi-squared, by the longest run "
                                           "of differences with one sign, by both, or not at all.");
    double significance = get<double>("significance", 0.001, {.min = 0, .max = 0.5},
                                      "The chance that a frame which differs only by noise is left out.");
    double intensity_tolerance = get<double>(
        "intensity_tolerance", 0.005, {.min = 0, .max = 0.5},
        "The share by which a whole frame may be brighter or darker than the first, for errors of the monitor.");
    bool by_chi2 = test == AverageTest::both || test == AverageTest::chi2;
    bool by_runs = test == AverageTest::both || test == AverageTest::runs;
};

enum class Sample { steady, elution, water };
enum class Molecule { protein, rna };

struct DistanceSettings : SettingsGroup {
    bool enabled = flag("enabled", true, "Whether it is worked out.");
    std::optional<double> d_max_A =
        optional<double>("d_max_A", {.min = 1, .max = 1e6}, "The greatest distance; null chooses it.");
};

struct Settings : SettingsGroup {
    bool enabled = flag("enabled", false, "Whether curves are reduced.");
    std::optional<std::string> buffer = optional<std::string>(
        "buffer", {},
        "What is subtracted: the name or run id of a buffer series, latest for the newest, or a curve's file.");
    std::optional<std::string> second_buffer =
        optional<std::string>("second_buffer", {},
                              "Another, so that the mean of the two is subtracted. With next, that is done when the "
                              "next buffer has been measured.");
    double buffer_scale =
        get<double>("buffer_scale", 1, {.min = 0, .max = 100},
                    "The factor on the buffer, such as the share of the volume that the solvent fills.");
    Sample sample = choice<Sample>("sample", "steady",
                                   {{"steady", Sample::steady}, {"sec", Sample::elution}, {"water", Sample::water}},
                                   "What the series is of: one sample; a size-exclusion run, which has its own buffer; "
                                   "or water, for the absolute scale.");
    std::optional<double> thickness_mm =
        optional<double>("thickness_mm", {.min = 1e-6, .max = 1e4},
                         "The sample's thickness, by which the curve is divided once its buffer is subtracted.");
    std::optional<double> concentration_mg_mL = optional<double>(
        "concentration_mg_mL", {.min = 1e-9, .max = 1e4},
        "The sample's concentration. On an absolute scale it gives a mass from I(0). The curve is not divided by it.");
    Molecule molecule =
        choice<Molecule>("molecule", "protein", {{"protein", Molecule::protein}, {"rna", Molecule::rna}},
                         "What the masses are worked out for.");
    double transmission = get<double>("transmission", 1, {.min = 1e-9, .max = 10},
                                      "The sample's transmission, by which the curve is divided.");
    std::optional<double> absolute_scale =
        optional<double>("absolute_scale", {.min = 1e-20, .max = 1e20},
                         "The factor that takes the normalised curve to 1/cm. Without `thickness_mm`, it includes the "
                         "sample's thickness. With null, the unit is arbitrary.");
    MonitorSettings monitor =
        read<MonitorSettings>("monitor", "The measure of the beam by which each frame is divided.");
    bool by_exposure = optional<bool>("by_exposure", {},
                                      "Whether the curve is divided by the exposure in seconds. With null it is, "
                                      "unless there is a monitor, whose counts already grow with it.")
                           .value_or(monitor.source == MonitorSource::none);
    std::optional<double> q_min_inv_A =
        optional<double>("q_min_inv_A", {.min = 0},
                         "Below it, points are left out of the comparison of frames, Guinier's line and the fit.");
    std::optional<double> q_max_inv_A =
        optional<double>("q_max_inv_A", {.min = 0},
                         "Points above this q are left out of the comparison of frames, Guinier's line and the fit.");
    AverageSettings average =
        read<AverageSettings>("average", "Which frames are left out of an average, for differing from its first.");
    FitSettings fit = read<FitSettings>("fit", "The fit of a model.");
    DistanceSettings pr = read<DistanceSettings>("pr", "The distribution of distances, P(r), of a series' average.");

    bool in_range(double q_inv_A) const {
        return q_inv_A >= q_min_inv_A.value_or(q_inv_A) && q_inv_A <= q_max_inv_A.value_or(q_inv_A);
    }
    bool awaits_next_buffer() const { return second_buffer == "next"; }
    void check() const { check_below("q_min_inv_A", q_min_inv_A, "q_max_inv_A", q_max_inv_A); }
};

}  // namespace beambroker::saxs
