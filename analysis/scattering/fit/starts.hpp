#pragma once

#include <span>

#include "analysis/scattering/fit/fit_settings.hpp"
#include "core/curve.hpp"

namespace beambroker::saxs {

/// The models from which a fit may begin. They differ only in the free parameters that were given no start.
class Starts {
public:
    /// Every one of `freedoms` says whether it is free.
    Starts(const Curve& data, const Particles& given, const PerParameter<Freedom>& freedoms);

    bool chooses_sizes() const { return !sizes_.empty(); }
    /// How many of the best are worth following, for each that would be if only two sizes were chosen.
    size_t breadth() const { return breadth_; }

    /// These sample the spreads sparsely.
    std::vector<Particles> near(double rg_A) const;
    /// Likewise, from too small for the range of q to far too large for it.
    std::vector<Particles> of_all_sizes() const;
    /// Lines of small steps through `model`: along each size, and along all lengths.
    std::vector<std::vector<Particles>> lines_through(const Particles& model) const;
    /// With the spreads sampled as they were given, if that changes anything.
    std::optional<Particles> fully_sampled(Particles model) const;

private:
    bool chooses(size_t place) const {
        return place != 0 && freedoms_[place].free == true && !freedoms_[place].has_start;
    }
    void set(Particles& model, size_t place, double value) const;
    void vary(size_t place, std::array<double, 2> values);
    void add(std::vector<Particles>& models, double rg_A, std::span<const double> shapes) const;

    const Curve& data_;
    const Particles& given_;
    const PerParameter<Freedom>& freedoms_;
    std::vector<size_t> sizes_;  // the places of the lengths and ratios that it chooses
    size_t breadth_ = 1;
    std::vector<Particles> varied_;  // in all but the body's own parameters
};

}  // namespace beambroker::saxs
