#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "core/ellipsoid.hpp"
#include "core/range_set.hpp"

/// Small-angle scattering curves, and what a series finds in them.
namespace beambroker::saxs {

/// Intensity against q, or with `qy` a pattern against (qx, qy). Both are in 1/Å, and a point without a value is NaN.
struct Curve {
    std::vector<double> qx;
    std::vector<double> qy;
    std::vector<double> intensity;
    std::vector<double> error;  ///< empty if it is not known

    size_t size() const { return qx.size(); }
    bool oriented() const { return !qy.empty(); }
    double q(size_t i) const { return oriented() ? std::hypot(qx[i], qy[i]) : qx[i]; }

    /// The points for whose place `keep` holds.
    template <class Keep>
    Curve only(const Keep& keep) const {
        Curve kept;
        for (size_t i = 0; i < size(); ++i) {
            if (!keep(i)) continue;
            kept.qx.push_back(qx[i]);
            kept.intensity.push_back(intensity[i]);
            if (oriented()) kept.qy.push_back(qy[i]);
            if (!error.empty()) kept.error.push_back(error[i]);
        }
        return kept;
    }
};

constexpr const char* unit_of_intensity(bool absolute) {
    return absolute ? "1/cm" : "arbitrary";
}

struct Guinier {
    double rg_A = 0;
    double rg_error_A = 0;
    double i0 = 0;
    double i0_error = 0;
    double q_min_inv_A = 0;
    double q_max_inv_A = 0;
    size_t points = 0;
    double reduced_chi2 = 0;
};

/// Of the average of some frames.
struct Analysis {
    Range frames{};
    uint64_t averaged = 0;
    std::optional<Guinier> guinier;
    std::optional<Fit> fit;
};

struct Report {
    bool is_buffer = false;
    std::string buffer;  ///< the one that was subtracted, if any
    bool absolute = false;
    uint64_t averaged = 0;
    uint64_t rejected = 0;  ///< they differ from the first
    uint64_t unusable = 0;  ///< they were analysed, but could not be normalised
    uint64_t fits = 0;
    uint64_t fits_skipped = 0;
    std::optional<Analysis> latest;
    std::optional<Analysis> average;
};

/// An average as it is published and exported.
struct Reduced {
    bool whole_series = false;  ///< so far
    Analysis analysis;
    Curve curve;
    Curve pattern;       ///< [sectors, bins]; empty unless fits are in 2D
    std::string buffer;  ///< as in the report
    bool absolute = false;
    std::string recipe;  ///< what a buffer must have in common with its sample
};

}  // namespace beambroker::saxs
