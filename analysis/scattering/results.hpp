#pragma once

#include "analysis/scattering/ellipsoid/ellipsoid.hpp"
#include "core/curve.hpp"
#include "core/range_set.hpp"
#include "core/report.hpp"

/// What a series finds in its curves.
namespace beambroker::saxs {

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

// The small-angle parts of a series' status. `fit` prints the same.
Json to_json(const Guinier& guinier);
Json to_json(const Fit& fit);
Json to_json(const Analysis& analysis);
Json to_json(const Report& report);

}  // namespace beambroker::saxs
