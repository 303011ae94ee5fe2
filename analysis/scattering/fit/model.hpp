#pragma once

#include "analysis/scattering/fit/particles.hpp"
#include "analysis/scattering/fit/smearing.hpp"
#include "analysis/scattering/fit/summer.hpp"
#include "core/curve.hpp"

namespace beambroker::saxs {

/// Works out a model's intensity at a curve's points, which stay on the device between evaluations. If the GPU
/// fails, the CPU answers. One thread uses it.
class Model {
public:
    using Rows = std::vector<std::vector<double>>;

    Model(bool use_gpu, gpu::Fallbacks& fallbacks) : use_gpu_{use_gpu}, fallbacks_{fallbacks} {}

    /// If this is a pattern whose points are the middles of equal sectors from -180°, the points that are set from now
    /// on stand for the means over such sectors.
    void take_sectors_of(const Curve& curve);
    /// They are finite. The model is smeared if they have a resolution.
    void set_points(const Curve& curve);
    /// For each model, all of one kind, the intensity at a scale of 1 and with no background. Nothing once the deadline
    /// has passed.
    std::optional<Rows> shapes(std::span<const Particles> models, Precision precision, Deadline deadline = {});
    std::vector<double> intensity(const Particles& model, Precision precision);

private:
    struct Side {
        std::unique_ptr<Summer> summer;
        bool has_points = false;
    };

    bool sum(std::span<const Terms> batch, Precision precision, Deadline deadline, std::span<double> sums);
    /// From the sums at its places.
    std::vector<double> row_of(const Particles& model, double effective_radius_A, std::span<double> sums) const;

    bool use_gpu_;
    gpu::Fallbacks& fallbacks_;
    std::vector<double> turns_rad_{0};  // from a point to the places whose mean it is
    std::vector<double> qx_;            // of those places
    std::vector<double> qy_;
    Curve smeared_;  // its q and resolution
    std::optional<Smearing> smearing_;
    Side cpu_{make_cpu_summer()};
    Side gpu_;
};

}  // namespace beambroker::saxs
