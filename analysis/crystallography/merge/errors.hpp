#pragma once

#include "analysis/crystallography/merge/table.hpp"

namespace beambroker::merging {

/// An observation's variance has three terms: that of counting, a share of the intensity, and on a still a share that
/// grows with the distance from the Ewald sphere. All go by the intensity that is expected, since weights from an
/// observation's own counts would favour those that fell short.
struct ErrorModel {
    bool stills = false;
    std::array<double, 3> factors{1, 0, 0};

    static ErrorModel first_guess(bool stills) { return {stills, {1, stills ? 0.1 : 0.01, stills ? 0.05 : 0}}; }

    std::array<double, 3> terms(const Measurement& seen, double expected) const {
        const double photon = seen.per_photon;
        const double stated = double{seen.sigma} * seen.sigma;
        const double of_background =
            std::max(stated - photon * std::max(seen.intensity, 0.0F), std::min(photon * photon, stated));
        const double signal = std::max(expected, 0.0);
        return {factors[0] * (of_background + photon * signal), factors[1] * signal * signal,
                stills ? factors[2] * signal * signal * seen.place : 0};
    }
    double variance(const Measurement& seen, double expected) const {
        const auto [counting, constant, distant] = terms(seen, expected);
        return counting + constant + distant;
    }
};

/// A weighted mean.
struct Mean {
    double weight = 0;
    double weighted = 0;

    void add(double value, double its_weight) { weight += its_weight, weighted += its_weight * value; }
    void add(const Row& row, double sign = 1) {
        add(row.intensity / row.scale, sign * row.scale * row.scale / row.variance);
    }
    double value() const { return weighted / weight; }
    Mean operator+(const Mean& other) const { return {weight + other.weight, weighted + other.weighted}; }

    /// Without that row, which is in it unless it is rejected. Nothing if no other has any weight.
    std::optional<Mean> without(const Row& row) const {
        Mean others = *this;
        if (!row.rejected) others.add(row, -1);
        return others.weight > 1e-5 * weight ? std::optional{others} : std::nullopt;
    }
};

/// Sets each row's variance, and rejects those that are 6σ from the mean of two or more others. Friedel mates that are
/// measured often enough are judged apart, so that an anomalous signal stays. Gives each reflection's mean.
std::vector<Mean> weigh(Table& table, const ErrorModel& model, const Threads& threads);

/// The model under which equivalents scatter by their sigmas, at every intensity. The table has been weighed.
ErrorModel fit_errors(const Table& table, ErrorModel model);

}  // namespace beambroker::merging
