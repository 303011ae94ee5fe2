#pragma once

#include "analysis/scattering/fit/particles.hpp"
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

/// P(r), with I(q) = 4π ∫ p(r) sin(qr) / qr dr + background.
struct Distances {
    double d_max_A = 0;
    double d_max_error_A = 0;
    double rg_A = 0;
    double rg_error_A = 0;
    double i0 = 0;
    double i0_error = 0;
    double background = 0;
    double reduced_chi2 = 0;
    std::vector<double> r_A, p, p_errors;
};

struct Masses {
    std::optional<double> by_correlation_kDa;
    std::optional<double> by_i0_kDa;
};

/// Of the average of some frames.
struct Analysis {
    Range frames{};
    uint64_t averaged = 0;
    std::optional<Guinier> guinier;
    std::optional<Fit> fit;
    std::optional<Distances> distances;
    Masses masses;
};

/// What a curve of water says.
struct WaterScale {
    std::optional<double> absolute_scale;
    double error = 0;
    std::string absent;  ///< why there is none
};

/// What a size-exclusion run shows. Its lists have a value for each point, which is one frame, or several in a long
/// run.
struct Chromatogram {
    std::vector<double> frame, intensity, rg_A, rg_errors_A, mass_kDa;
    std::optional<Range> buffer;
    std::vector<Analysis> peaks;
    std::string remark;  ///< why there is no buffer or no peak, or what else is the matter
};

struct Report {
    const char* role = "sample";
    std::string buffer;  ///< the one that was subtracted, if any
    bool absolute = false;
    uint64_t averaged = 0;
    uint64_t rejected = 0;  ///< they differ from the first
    uint64_t unusable = 0;  ///< they were analysed, but could not be normalised
    uint64_t fits = 0;
    uint64_t fits_skipped = 0;
    std::optional<Analysis> latest;
    std::optional<Analysis> average;
    std::optional<WaterScale> water;
    std::shared_ptr<const Chromatogram> chromatogram;  ///< or null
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
    std::string second_buffer;
    std::vector<std::pair<std::string, std::string>> sample_notes;
};

// The small-angle parts of a series' status. `fit` prints the same.
Json to_json(const Guinier& guinier);
Json to_json(const Distances& distances);
Json to_json(const Masses& masses);
Json to_json(const Fit& fit);
Json to_json(const Analysis& analysis);
Json to_json(const Chromatogram& run);
Json to_json(const Report& report);

}  // namespace beambroker::saxs
