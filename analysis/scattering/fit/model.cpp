#include "analysis/scattering/fit/model.hpp"

#include "analysis/scattering/fit/hard_spheres.hpp"
#include "core/geometry.hpp"
#include "gpu/fallback.hpp"

namespace beambroker::saxs {
namespace {

/// Fewer terms leave the zeros of a pattern unfilled, and beside a zero no float is accurate. They take no time anyway.
constexpr size_t least_terms_in_floats = 64;
/// Bounds the memory of one batch.
constexpr size_t most_sums_at_once = 1 << 20;

/// The width of the sectors, or 0 if the points are not the middles of any.
double sector_rad_of(const Curve& curve) {
    std::vector<double> azimuths;
    for (size_t i = 0; i < curve.qy.size(); ++i) {
        if (curve.q(i) > 0) azimuths.push_back(std::atan2(curve.qy[i], curve.qx[i]) + radians(180));
    }
    std::ranges::sort(azimuths);
    double least = radians(360);
    for (size_t i = 1; i < azimuths.size(); ++i) {
        if (const double step = azimuths[i] - azimuths[i - 1]; step > 5e-4) least = std::min(least, step);
    }
    const double width = radians(360) / std::round(radians(360) / least);
    const auto in_middle = [&](double azimuth) { return std::abs(std::fmod(azimuth / width, 1) - 0.5) < 0.01; };
    return width < radians(121) && std::ranges::all_of(azimuths, in_middle) ? width : 0;
}

}  // namespace

void Model::take_sectors_of(const Curve& curve) {
    // Gauss's two points in each piece of at most 6°.
    const double width = sector_rad_of(curve);
    const int pieces = static_cast<int>(std::ceil(width / radians(6.001)));
    turns_rad_.assign(pieces > 0 ? 0 : 1, 0);
    for (int piece = 0; piece < pieces; ++piece) {
        for (const double side : {-1, 1})
            turns_rad_.push_back(width * ((piece + 0.5 + side / std::sqrt(12.0)) / pieces - 0.5));
    }
}

void Model::set_points(const Curve& curve) {
    std::vector<double> qx, qy;
    for (const double turn : turns_rad_) {
        const double cosine = std::cos(turn), sine = std::sin(turn);
        for (size_t i = 0; i < curve.size(); ++i) {
            qx.push_back(curve.oriented() ? cosine * curve.qx[i] - sine * curve.qy[i] : std::abs(curve.qx[i]));
            if (curve.oriented()) qy.push_back(sine * curve.qx[i] + cosine * curve.qy[i]);
        }
    }
    if (!curve.has_resolution()) {
        smearing_.reset();
    } else if (!smearing_ || smeared_.qx != curve.qx || smeared_.resolution != curve.resolution) {
        smearing_.emplace(smeared_ = {.qx = curve.qx, .resolution = curve.resolution});
    }
    if (smearing_) qx = smearing_->q();
    if (qx == qx_ && qy == qy_) return;
    qx_ = std::move(qx);
    qy_ = std::move(qy);
    cpu_.has_points = gpu_.has_points = false;
}

bool Model::sum(std::span<const Terms> batch, Precision precision, Deadline deadline, std::span<double> sums) {
    const auto sum_on = [&](Side& side) {
        if (!side.has_points) side.summer->set_points(qx_, qy_);
        side.has_points = true;
        return side.summer->sum(batch, precision, deadline, sums);
    };
    if (!use_gpu_) return sum_on(cpu_);
    const auto on_gpu = [&] {
        if (!gpu_.summer) gpu_.summer = gpu::only_with_cuda([&] { return make_gpu_summer(fallbacks_); });
        return sum_on(gpu_);
    };
    return gpu::with_fallback(fallbacks_, gpu::Fallback::model, on_gpu, [&] {
        gpu_ = {};
        return sum_on(cpu_);
    });
}

std::vector<double> Model::row_of(const Particles& model, double effective_radius_A, std::span<double> sums) const {
    for (size_t i = 0; model.kind->volume_fraction != 0 && i < sums.size(); ++i) {
        const double fraction = model.values[model.kind->volume_fraction];
        sums[i] *= fraction *
                   hard_sphere_factor(qy_.empty() ? qx_[i] : std::hypot(qx_[i], qy_[i]), effective_radius_A, fraction);
    }
    if (smearing_) return smearing_->apply(sums);
    const double share = 1 / static_cast<double>(turns_rad_.size());
    std::vector<double> row(sums.size() / turns_rad_.size());
    for (size_t next = 0; next < sums.size();) {
        for (double& mean : row) mean += share * sums[next++];
    }
    return row;
}

std::optional<Model::Rows> Model::shapes(std::span<const Particles> models, Precision precision, Deadline deadline) {
    const size_t points = qx_.size();
    if (points == 0) return Rows(models.size());
    Rows rows;
    while (rows.size() < models.size()) {
        std::vector<Terms> batch;
        for (const Particles& model : models.subspan(rows.size())) {
            batch.push_back(Terms::of(model, !qy_.empty()));
            if (batch.size() * points >= most_sums_at_once) break;
        }
        const bool few =
            std::ranges::any_of(batch, [](const Terms& terms) { return terms.count() < least_terms_in_floats; });
        std::vector<double> sums(batch.size() * points);
        if (!sum(batch, few ? Precision::full : precision, deadline, sums)) return std::nullopt;
        for (size_t i = 0; i < batch.size(); ++i)
            rows.push_back(
                row_of(models[rows.size()], batch[i].effective_radius_A, std::span{sums}.subspan(i * points, points)));
    }
    return rows;
}

std::vector<double> Model::intensity(const Particles& model, Precision precision) {
    std::vector<double> values = std::move(shapes({&model, 1}, precision).value().front());
    for (double& value : values) value = model.values[scale] * value + model.values[background];
    return values;
}

}  // namespace beambroker::saxs
