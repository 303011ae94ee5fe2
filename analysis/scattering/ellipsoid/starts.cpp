#include "analysis/scattering/ellipsoid/starts.hpp"

#include <algorithm>
#include <complex>
#include <numbers>
#include <utility>

namespace beambroker::saxs {
namespace {

/// Polar over equatorial.
constexpr std::array usual_shapes{1 / 10.0, 1 / 4.0, 1 / 2.0, 0.8, 1.25, 2.0, 4.0, 10.0};
constexpr std::array all_shapes{1 / 30.0, 1 / 10.0, 1 / 4.0, 1 / 2.0, 0.7, 0.9, 1.1, 1.4, 2.0, 4.0, 10.0, 30.0};
/// At 1 the curve would not change with the shape.
constexpr std::array nearly_a_sphere{1.02};
/// It keeps the fringes in phase up to q·R of about 100.
constexpr double fine_step = 1.02;
constexpr uint32_t rough_points = 5;

/// In which a pattern reaches furthest, from its second harmonic.
double azimuth_deg_of(const Curve& data) {
    std::complex<double> harmonic;
    for (size_t i = 0; i < data.size(); ++i) {
        const std::complex<double> place{data.qx[i], data.qy[i]};
        if (std::abs(place) > 0) harmonic += data.intensity[i] * place * place / std::abs(place);
    }
    return std::arg(harmonic) * 90 / std::numbers::pi;
}

}  // namespace

Starts::Starts(const Curve& data, const Ellipsoid& given, const PerParameter<Freedom>& freedoms)
    : data_{data}, given_{given}, freedoms_{freedoms}, turned_{given} {
    for (Sampling& sampling : turned_.front().samplings) {
        if (sampling.points <= rough_points) continue;
        sampling.points = rough_points;
        sampling.sigmas = std::min(sampling.sigmas, 2.5);
    }
    const auto vary = [&](Parameter parameter, std::array<double, 2> angles) {
        for (const Ellipsoid& model : std::exchange(turned_, {})) {
            for (const double angle : angles) set(turned_.emplace_back(model), parameter, angle);
        }
    };
    const Parameter azimuth = azimuth_in(given.form);
    const Parameter other = azimuth == phi ? theta : phi;
    if (chooses(azimuth)) {
        const double longest = azimuth_deg_of(data);
        vary(azimuth, {longest, longest + (longest > 0 ? -90 : 90)});
    }
    if (chooses(other)) vary(other, {20, 70});
}

bool Starts::chooses(Parameter parameter) const {
    return freedoms_[parameter].free == true && !freedoms_[parameter].has_start;
}

void Starts::set(Ellipsoid& model, Parameter parameter, double value) const {
    const Freedom& freedom = freedoms_[parameter];
    if (chooses(parameter)) model.values[parameter] = std::clamp(value, freedom.least, freedom.greatest);
}

void Starts::add(std::vector<Ellipsoid>& models, double rg_A, std::span<const double> shapes) const {
    for (const double shape : shapes) {
        const double equatorial = rg_A * std::sqrt(5 / (2 + shape * shape));
        for (const Ellipsoid& model : turned_) {
            set(models.emplace_back(model), radius_equatorial, equatorial);
            set(models.back(), radius_polar, shape * equatorial);
        }
    }
}

std::vector<Ellipsoid> Starts::near(double rg_A) const {
    if (!chooses_radii()) return turned_;
    std::vector<Ellipsoid> models;
    for (const double factor : {0.8, 1.0, 1.25}) add(models, factor * rg_A, usual_shapes);
    return models;
}

std::vector<Ellipsoid> Starts::of_all_sizes() const {
    constexpr int fine_steps_in_a_coarse_one = 8;
    double least_q = std::numeric_limits<double>::infinity();
    double greatest_q = 1e-4;
    for (size_t i = 0; i < data_.size(); ++i) {
        least_q = std::min(least_q, std::abs(data_.q(i)));
        greatest_q = std::max(greatest_q, std::abs(data_.q(i)));
    }
    const double steps = std::log(std::min(20 * greatest_q / least_q, 2000.0) / 0.7) / std::log(fine_step);
    std::vector<Ellipsoid> models;
    for (int step = 0; step == 0 || step < steps; ++step) {
        const double rg_A = 0.7 / greatest_q * std::pow(fine_step, step);
        add(models, rg_A, nearly_a_sphere);
        if (step % fine_steps_in_a_coarse_one == 0) add(models, rg_A, all_shapes);
    }
    return models;
}

std::vector<std::vector<Ellipsoid>> Starts::lines_through(const Ellipsoid& model) const {
    constexpr int steps = 60;
    std::vector<std::vector<Ellipsoid>> lines;
    for (const auto& [polar, equatorial] : {std::pair{1, 0}, {0, 1}, {1, 1}}) {
        std::vector<Ellipsoid>& line = lines.emplace_back();
        for (int step = -steps; step <= steps; ++step) {
            set(line.emplace_back(model), radius_polar, model.values[radius_polar] * std::pow(fine_step, polar * step));
            set(line.back(), radius_equatorial,
                model.values[radius_equatorial] * std::pow(fine_step, equatorial * step));
        }
    }
    return lines;
}

std::optional<Ellipsoid> Starts::fully_sampled(Ellipsoid model) const {
    const auto was_rough = [&](Parameter parameter) {
        return model.values[width_of(parameter)] != 0 && given_.sampling(parameter).points > rough_points &&
               (data_.oriented() || !is_about_angles(parameter));
    };
    model.samplings = given_.samplings;
    return std::ranges::any_of(std::array{radius_polar, radius_equatorial, theta, phi}, was_rough)
               ? std::optional{model}
               : std::nullopt;
}

}  // namespace beambroker::saxs
