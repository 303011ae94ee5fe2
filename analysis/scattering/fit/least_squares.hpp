#pragma once

#include "analysis/scattering/fit/fit_settings.hpp"
#include "analysis/scattering/fit/model.hpp"

namespace beambroker::saxs {

/// A model with the scale and the background that suit it best.
struct Trial {
    Particles model;
    std::vector<double> shape;
    std::vector<double> residuals;  ///< in units of the errors
    double chi2 = 0;
    bool settled = false;

    bool prolate() const { return model.prolate(); }
};

/// Bounded least squares. Scale and background are solved for exactly at every step, which leaves Levenberg and
/// Marquardt only the shape.
class LeastSquares {
public:
    /// What any member throws at the deadline.
    struct TimeIsUp : std::exception {};

    /// All the points of `data` are usable. Every one of `freedoms` says whether it is free.
    LeastSquares(Model& model, const Curve& data, const PerParameter<Freedom>& freedoms, Precision precision,
                 Deadline deadline);

    /// The same for other points.
    LeastSquares on(const Curve& data) const { return {model_, data, freedoms_, precision_, deadline_}; }
    const Curve& data() const { return data_; }
    const PerParameter<Freedom>& freedoms() const { return freedoms_; }

    std::vector<Trial> evaluate(std::span<const Particles> models) const;
    Trial minimise(const Particles& start) const;
    /// With no particles at all.
    double flat_chi2(const Particles& model) const;
    /// Its uncertainties are all NaN if the free parameters cannot be told apart.
    Solution describe(const Trial& trial) const;

    size_t free_count() const { return moving_.size() + (is_free(scale) ? 1 : 0) + (is_free(background) ? 1 : 0); }

private:
    bool is_free(size_t parameter) const { return freedoms_[parameter].free == true; }
    Trial solve_linear(const Particles& model, std::vector<double> shape) const;
    /// The model with each of the moving parameters nudged in turn.
    std::vector<Particles> nudged(const Particles& model) const;

    Model& model_;
    const Curve& data_;
    const PerParameter<Freedom>& freedoms_;
    Precision precision_;
    Deadline deadline_;
    std::vector<double> weights_;  // one over the errors
    std::vector<size_t> moving_;   // the free parameters but scale and background
};

/// The best prolate and the best oblate fit, of which at least one is there.
using Minima = std::array<std::optional<Trial>, 2>;

/// Unless `has_errors`, those of the data are only assumed. Throws as `squares` does.
Minima find_minima(const LeastSquares& squares, const Particles& given, bool has_errors);

}  // namespace beambroker::saxs
