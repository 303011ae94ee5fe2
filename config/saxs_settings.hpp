#pragma once

#include <limits>
#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "core/ellipsoid.hpp"

/// The group `analysis.saxs` of the settings.
namespace beambroker::saxs {

struct Freedom {
    std::optional<bool> free;  ///< unless it is left to the fit
    bool has_start = false;
    double least = -std::numeric_limits<double>::infinity();
    double greatest = std::numeric_limits<double>::infinity();
};

struct FitSettings {
    bool enabled{};
    uint64_t frames{};
    bool oriented{};
    double time_limit_s{};
    Precision precision{};
    Ellipsoid model;  ///< with the fixed values and the starts
    PerParameter<Freedom> freedoms;
};

enum class MonitorSource { none, user_data, command, roi };

struct AverageSettings {
    bool by_chi2{};
    bool by_runs{};
    double significance{};
    double intensity_tolerance{};
};

struct Settings {
    bool enabled{};
    std::optional<std::string> buffer;
    double transmission{};
    std::optional<double> absolute_scale;
    bool by_exposure{};
    MonitorSource monitor{};
    std::string monitor_name;
    double monitor_wait_s{};
    std::optional<double> q_min_inv_A;
    std::optional<double> q_max_inv_A;
    AverageSettings average;
    FitSettings fit;

    bool in_range(double q_inv_A) const {
        return q_inv_A >= q_min_inv_A.value_or(q_inv_A) && q_inv_A <= q_max_inv_A.value_or(q_inv_A);
    }
};

// These take what the schema has passed.
Settings read_settings(const nlohmann::json& analysis);
FitSettings read_fit_settings(const nlohmann::json& fit);

}  // namespace beambroker::saxs
