#include "analysis/scattering/fit/terms.hpp"

#include <map>
#include <numbers>
#include <span>
#include <utility>

#include "core/geometry.hpp"

namespace beambroker::saxs {
namespace {

struct Sample {
    double value;
    double weight;
};

std::vector<Sample> sample(const Particles& model, size_t place) {
    const bool current = model.kind->form == Form::current;
    const Parameter& parameter = model.parameters()[place];
    const bool angle = parameter.is_about_angles();
    const double center = angle && current ? 0 : model.values[place];  // today's angles jitter about 0
    const double sigma = model.values[parameter.width] * (angle ? 1 : center);
    const auto& [points, sigmas, least, greatest] = model.samplings[place];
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

std::vector<Tilt> tilts_of(const Particles& model) {
    const auto sin = [](double degrees) { return std::sin(radians(degrees)); };
    const auto cos = [](double degrees) { return std::cos(radians(degrees)); };
    const size_t theta = model.kind->theta;
    const size_t phi = model.kind->phi;
    const double view = model.values[theta];
    const double turn = model.values[phi];
    const std::vector<Sample> phis = sample(model, phi);
    std::vector<Tilt> tilts;
    for (const Sample& one : sample(model, theta)) {
        for (const Sample& other : phis) {
            const double weight = one.weight * other.weight;
            if (model.kind->form == Form::of_2014) {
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

/// A cylinder's are even in the angle, as in sasmodels.
std::vector<Tilt> directions_of(const Particles& model, bool oriented) {
    if (!model.kind->body->has_axis) return {{1, 0, 0}};
    if (oriented) return tilts_of(model);
    std::vector<Tilt> nodes = nodes_of(model.nodes);
    if (model.kind->body->kernel != Kernel::cylinder) return nodes;
    for (Tilt& node : nodes) {
        const double angle = node.x * std::numbers::pi / 2;
        node = {node.weight * std::sin(angle) * std::numbers::pi / 2, std::cos(angle), 0};
    }
    return nodes;
}

using Spreads = std::vector<std::pair<size_t, std::vector<Sample>>>;

/// Calls `visit(values, weight)` for each combination of the samples.
template <class Visit>
void for_each_size(std::span<const Spreads::value_type> spreads, Values& values, double weight, const Visit& visit) {
    if (spreads.empty()) return visit(values, weight);
    for (const Sample& each : spreads.front().second) {
        values[spreads.front().first] = each.value;
        for_each_size(spreads.subspan(1), values, weight * each.weight, visit);
    }
}

Size size_of(const Scatterer& one, double weight) {
    const auto squared = [](const Spheroid& axes) {
        return SquaredAxes{axes.polar * axes.polar, axes.equatorial * axes.equatorial};
    };
    const double both = std::abs(one.first_amplitude) + std::abs(one.second_amplitude);
    const double second = one.first_amplitude < 0 ? -one.second_amplitude : one.second_amplitude;
    return {weight, both * both, squared(one.first), squared(one.second), both > 0 ? second / both : 0};
}

}  // namespace

Terms Terms::of(const Particles& model, bool oriented) {
    const ModelKind& kind = *model.kind;
    // The nodes of the average are never cut off.
    Terms terms{
        .kernel = kind.body->kernel, .tilts = directions_of(model, oriented), .cutoff = oriented ? model.cutoff : -1};
    Spreads spreads;
    for (size_t place = 0; place < kind.parameters.size(); ++place) {
        const Parameter& parameter = kind.parameters[place];
        if (parameter.width != 0 && !parameter.is_about_angles()) spreads.emplace_back(place, sample(model, place));
    }
    const int mode = kind.effective_radius_mode != 0 ? static_cast<int>(model.values[kind.effective_radius_mode]) : 0;
    const std::vector<Tilt> whole{{1, 0, 0}};
    double weights = 0, volumes = 0, radii = 0, size_weights = 0, size_volumes = 0;
    Values values = model.values;
    for_each_size(spreads, values, 1, [&](const Values& own, double weight) {
        double counted = 0;
        double counted_weight = 0;
        for (const Tilt& tilt : oriented ? terms.tilts : whole) {
            if (!(weight * tilt.weight > model.cutoff)) continue;
            counted += 1;
            counted_weight += weight * tilt.weight;
        }
        if (counted == 0) return;
        const Scatterer one = kind.body->scatterer(own);
        weights += counted_weight;
        volumes += counted_weight * one.volume;
        if (mode > 0) radii += counted_weight * kind.body->effective_radius(own, mode);
        size_weights += counted * weight;
        size_volumes += counted * weight * one.volume;
        terms.sizes.push_back(size_of(one, weight));
    });
    const bool current = kind.form == Form::current;
    const double divisor = current ? volumes : weights * size_volumes / size_weights;
    const double factor = divisor > 0 ? (current ? 1e-4 : 1e8) / divisor : 0;
    for (Size& size : terms.sizes) size.strength *= factor;
    if (kind.effective_radius != 0)
        terms.effective_radius_A = mode > 0 && weights > 0 ? radii / weights : model.values[kind.effective_radius];
    return terms;
}

}  // namespace beambroker::saxs
