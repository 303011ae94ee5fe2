#include "analysis/scattering/ellipsoid/terms.hpp"

#include <map>
#include <numbers>
#include <utility>

#include "core/geometry.hpp"

namespace beambroker::saxs {
namespace {

struct Sample {
    double value;
    double weight;
};

std::vector<Sample> sample(const Ellipsoid& model, Parameter parameter) {
    const bool current = model.form == Form::current;
    const bool angle = is_about_angles(parameter);
    const double center = angle && current ? 0 : model.values[parameter];  // today's angles jitter about 0
    const double sigma = model.values[width_of(parameter)] * (angle ? 1 : center);
    const auto& [points, sigmas, least, greatest] = model.sampling(parameter);
    const bool alone = sigma == 0 || points < (current ? 2 : 1);

    std::vector<Sample> samples;
    double sum = 0;
    double peak = 0;
    for (uint32_t i = 0; i < (alone ? 1 : points); ++i) {
        const double away = alone ? 0 : sigmas * (2.0 * i / std::max(points - 1, 1U) - 1);
        const double value = center + away * sigma;
        if (value < least || value > greatest) continue;
        samples.push_back({value, std::exp(-away * away / 2)});
        sum += samples.back().weight;
        peak = std::max(peak, samples.back().weight);
    }
    for (Sample& each : samples) each.weight /= current ? sum : peak;
    return samples;
}

/// Gauss and Legendre's rule for the cosine of the tilt from 0 to 1, by Newton's method.
std::vector<Tilt> make_nodes(uint32_t count) {
    std::vector<Tilt> nodes;
    const double n = count;
    for (uint32_t i = 0; i < count; ++i) {
        double x = std::cos(std::numbers::pi * (i + 0.75) / (n + 0.5));
        double slope = 0;
        for (int round = 0; round < 6; ++round) {
            double before = 1;
            double value = x;
            for (uint32_t k = 2; k <= count; ++k) {
                before = std::exchange(value, ((2.0 * k - 1) * x * value - (k - 1.0) * before) / k);
            }
            slope = n * (x * value - before) / (x * x - 1);
            x -= value / slope;
        }
        nodes.push_back({1 / ((1 - x * x) * slope * slope), (1 + x) / 2, 0});
    }
    return nodes;
}

const std::vector<Tilt>& nodes_of(uint32_t count) {
    constexpr size_t most_kept = 16;
    thread_local std::map<uint32_t, std::vector<Tilt>> known;
    if (known.size() > most_kept) known.clear();
    std::vector<Tilt>& nodes = known[count];
    if (nodes.empty()) nodes = make_nodes(count);
    return nodes;
}

std::vector<Tilt> tilts_of(const Ellipsoid& model) {
    const auto sin = [](double degrees) { return std::sin(radians(degrees)); };
    const auto cos = [](double degrees) { return std::cos(radians(degrees)); };
    const double view = model.values[theta];
    const double turn = model.values[phi];
    const std::vector<Sample> phis = sample(model, phi);
    std::vector<Tilt> tilts;
    for (const Sample& one : sample(model, theta)) {
        for (const Sample& other : phis) {
            const double weight = one.weight * other.weight;
            if (model.form == Form::of_2014) {
                tilts.push_back({weight, cos(one.value) * cos(other.value), sin(one.value)});
                continue;
            }
            const double along = cos(view) * sin(one.value) + sin(view) * cos(one.value) * cos(other.value);
            const double across = -cos(one.value) * sin(other.value);
            tilts.push_back({weight * std::abs(cos(one.value)), along * cos(turn) - across * sin(turn),
                             along * sin(turn) + across * cos(turn)});
        }
    }
    return tilts;
}

}  // namespace

Terms Terms::of(const Ellipsoid& model, bool oriented) {
    // The nodes of the average are never cut off.
    Terms terms{.tilts = oriented ? tilts_of(model) : nodes_of(model.nodes), .cutoff = oriented ? model.cutoff : -1};
    const std::vector<Tilt> whole{{1, 0, 0}};
    double weights = 0, volumes = 0, size_weights = 0, size_volumes = 0;
    const std::vector<Sample> equatorials = sample(model, radius_equatorial);
    for (const Sample& polar : sample(model, radius_polar)) {
        for (const Sample& equatorial : equatorials) {
            const double weight = polar.weight * equatorial.weight;
            const double volume = 4 * std::numbers::pi / 3 * polar.value * equatorial.value * equatorial.value;
            double counted = 0;
            double counted_weight = 0;
            for (const Tilt& tilt : oriented ? terms.tilts : whole) {
                if (!(weight * tilt.weight > model.cutoff)) continue;
                counted += 1;
                counted_weight += weight * tilt.weight;
            }
            if (counted == 0) continue;
            weights += counted_weight;
            volumes += counted_weight * volume;
            size_weights += counted * weight;
            size_volumes += counted * weight * volume;
            terms.sizes.push_back(
                {weight, volume * volume, polar.value * polar.value, equatorial.value * equatorial.value});
        }
    }
    const bool current = model.form == Form::current;
    const double contrast = model.values[sld] - model.values[sld_solvent];
    const double divisor = current ? volumes : weights * size_volumes / size_weights;
    const double factor = divisor > 0 ? (current ? 1e-4 : 1e8) * contrast * contrast / divisor : 0;
    for (Size& size : terms.sizes) size.strength *= factor;
    return terms;
}

}  // namespace beambroker::saxs
