#include "analysis/scattering/fit/starts.hpp"

#include <algorithm>
#include <complex>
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

Starts::Starts(const Curve& data, const Particles& given, const PerParameter<Freedom>& freedoms)
    : data_{data}, given_{given}, freedoms_{freedoms}, varied_{given} {
    using enum Parameter::Role;
    for (Sampling& sampling : varied_.front().samplings) {
        if (sampling.points <= rough_points) continue;
        sampling.points = rough_points;
        sampling.sigmas = std::min(sampling.sigmas, 2.5);
    }
    const ModelKind& kind = *given.kind;
    for (size_t place = 0; place < kind.parameters.size(); ++place) {
        const Parameter::Role role = kind.parameters[place].role;
        if (chooses(place) && (role == length || role == ratio || role == spacing)) sizes_.push_back(place);
    }
    if (kind.body->kernel == Kernel::two_spheroids || kind.volume_fraction != 0) breadth_ = 4;
    if (chooses(kind.azimuth())) {
        const double longest = azimuth_deg_of(data);
        vary(kind.azimuth(), {longest, longest + (longest > 0 ? -90 : 90)});
    }
    vary(kind.azimuth() == kind.phi ? kind.theta : kind.phi, {20, 70});
    vary(kind.volume_fraction, {0.1, 0.3});
}

void Starts::set(Particles& model, size_t place, double value) const {
    if (chooses(place)) model.values[place] = std::clamp(value, freedoms_[place].least, freedoms_[place].greatest);
}

void Starts::vary(size_t place, std::array<double, 2> values) {
    if (!chooses(place)) return;
    for (const Particles& model : std::exchange(varied_, {})) {
        for (const double value : values) set(varied_.emplace_back(model), place, value);
    }
}

void Starts::add(std::vector<Particles>& models, double rg_A, std::span<const double> shapes) const {
    const Body& body = *given_.kind->body;
    for (const double shape : body.has_axis ? shapes : std::span<const double>{nearly_a_sphere}) {
        const double equatorial = rg_A * std::sqrt(5 / (2 + shape * shape));
        for (Particles model : varied_) {
            set(model, given_.kind->effective_radius, equatorial * std::cbrt(shape));
            for (const Values& guess : body.guesses(given_.values, {shape * equatorial, equatorial})) {
                for (size_t place = first_of_body; place < first_of_body + body.parameters.size(); ++place)
                    set(model, place, guess[place]);
                if (models.empty() || models.back().values != model.values) models.push_back(model);
            }
        }
    }
}

std::vector<Particles> Starts::near(double rg_A) const {
    if (!chooses_sizes()) return varied_;
    std::vector<Particles> models;
    for (const double factor : {0.8, 1.0, 1.25}) add(models, factor * rg_A, usual_shapes);
    return models;
}

std::vector<Particles> Starts::of_all_sizes() const {
    constexpr int fine_steps_in_a_coarse_one = 8;
    double least_q = std::numeric_limits<double>::infinity();
    double greatest_q = 1e-4;
    for (size_t i = 0; i < data_.size(); ++i) {
        least_q = std::min(least_q, std::abs(data_.q(i)));
        greatest_q = std::max(greatest_q, std::abs(data_.q(i)));
    }
    const double steps = std::log(std::min(20 * greatest_q / least_q, 2000.0) / 0.7) / std::log(fine_step);
    std::vector<Particles> models;
    for (int step = 0; step == 0 || step < steps; ++step) {
        const double rg_A = 0.7 / greatest_q * std::pow(fine_step, step);
        add(models, rg_A, nearly_a_sphere);
        if (step % fine_steps_in_a_coarse_one == 0) add(models, rg_A, all_shapes);
    }
    return models;
}

std::vector<std::vector<Particles>> Starts::lines_through(const Particles& model) const {
    constexpr int steps = 60;
    std::vector<std::vector<size_t>> ways;
    std::vector<size_t> lengths;
    for (const size_t place : sizes_) {
        ways.push_back({place});
        if (model.parameters()[place].role != Parameter::Role::ratio) lengths.push_back(place);
    }
    if (lengths.size() > 1) ways.push_back(lengths);
    std::vector<std::vector<Particles>> lines;
    for (const std::vector<size_t>& way : ways) {
        std::vector<Particles>& line = lines.emplace_back(2 * steps + 1, model);
        for (int step = -steps; Particles & moved : line) {
            for (const size_t place : way) set(moved, place, model.values[place] * std::pow(fine_step, step));
            ++step;
        }
    }
    return lines;
}

std::optional<Particles> Starts::fully_sampled(Particles model) const {
    model.samplings = given_.samplings;
    for (size_t place = 0; const Parameter& parameter : model.parameters()) {
        const bool was_rough = given_.samplings[place++].points > rough_points && parameter.width != 0;
        if (was_rough && model.values[parameter.width] != 0 && (data_.oriented() || !parameter.is_about_angles()))
            return model;
    }
    return std::nullopt;
}

}  // namespace beambroker::saxs
