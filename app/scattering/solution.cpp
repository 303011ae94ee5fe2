#include "app/scattering/solution.hpp"

#include <fmt/core.h>

#include "analysis/scattering/fit/model.hpp"
#include "gpu/fallback.hpp"

namespace beambroker::simulator {
namespace {

constexpr double water_per_cm = 0.0163;
constexpr double volume_share = 0.005;
constexpr double usual_monitor = 1e6;
constexpr double beam_stop_px = 12;
constexpr size_t table_steps = 20'000;

SeriesHeader solution_header(const SolutionOptions& options, const SeriesOptions& series) {
    SeriesHeader header = describe_detector(series.detector, series.pixel_type);
    header.frame_count = series.frames;
    header.frame_time_s = header.count_time_s = series.frame_time_s;
    header.sample_name = options.buffer ? "simulated buffer" : "simulated ellipsoids";
    const PixelPosition beam = header.geometry.beam_center();
    header.geometry.place(beam, 1);
    std::vector<uint32_t> mask = *header.channels.front().mask;
    for (uint32_t y = 0; y < header.height; ++y) {
        for (uint32_t x = 0; x < header.width; ++x) {
            if (std::hypot(x + 0.5 - beam.x, y + 0.5 - beam.y) < beam_stop_px)
                mask[size_t{y} * header.width + x] |= 1U << 8;
        }
    }
    header.channels.front().mask = share(std::move(mask));
    return header;
}

/// In 1/cm, at each of the places.
std::vector<double> scattering_of(const SolutionOptions& options, const saxs::Curve& places) {
    saxs::Particles particles = saxs::Particles::usual(saxs::ModelKind::named("ellipsoid"));
    particles.nodes = 200;
    particles.values[saxs::scale] = options.buffer || options.elution || options.empty_cell ? 0 : volume_share;
    particles.values[saxs::background] = options.empty_cell ? 0 : water_per_cm;
    particles.values[saxs::ellipsoid::radius_polar] = options.radii_A[0];
    particles.values[saxs::ellipsoid::radius_equatorial] = options.radii_A[1];
    particles.values[saxs::ellipsoid::phi] = options.axis_deg.value_or(0);
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    saxs::Model model{false, fallbacks};
    if (options.axis_deg) {
        model.set_points(places);
        return model.intensity(particles, saxs::Precision::full);
    }
    double step = 0;
    for (size_t i = 0; i < places.size(); ++i) step = std::max(step, places.q(i) / table_steps);
    saxs::Curve steps;
    for (size_t i = 0; i < table_steps + 2; ++i) steps.qx.push_back(step * static_cast<double>(i));
    model.set_points(steps);
    const std::vector<double> table = model.intensity(particles, saxs::Precision::full);
    std::vector<double> values(places.size());
    for (size_t i = 0; i < values.size(); ++i) {
        const double place = places.q(i) / step;
        const auto below = static_cast<size_t>(place);
        values[i] = std::lerp(table[below], table[below + 1], place - std::floor(place));
    }
    return values;
}

}  // namespace

SolutionExperiment::SolutionExperiment(const SolutionOptions& options, const SeriesOptions& series)
    : series_{series}, options_{options}, header_{solution_header(options, series)} {
    saxs::Curve places;
    std::vector<double> weights;
    for (uint32_t y = 0; y < header_.height; ++y) {
        for (uint32_t x = 0; x < header_.width; ++x) {
            const Ray ray = header_.geometry.ray_to(x + 0.5, y + 0.5);
            places.qx.push_back(ray.q_inv_A * std::cos(ray.azimuth_rad()));
            places.qy.push_back(ray.q_inv_A * std::sin(ray.azimuth_rad()));
            const double polarisation = 1 - ray.direction.x * ray.direction.x;
            weights.push_back(polarisation * std::pow(ray.direction.z, 3) * options.transmission / absolute_scale);
        }
    }
    const std::vector<double> scattering = scattering_of(options, places);
    for (size_t i = 0; i < places.size(); ++i) {
        // Empty, the cell still scatters near the beam.
        const double cell = 2e-9 / std::pow(std::max(places.q(i), 1e-3), 3);
        sample_.push_back(static_cast<float>(weights[i] * (scattering[i] + cell)));
        aggregates_.push_back(static_cast<float>(weights[i] * 0.5 / std::pow(1 + std::pow(60 * places.q(i), 2), 2)));
    }
    for (size_t peak = 0; options.elution && peak < eluting_.size(); ++peak) {
        const double size = peak == 0 ? 1.4 : 1;
        const std::vector<double> alone =
            scattering_of({.radii_A = {size * options.radii_A[0], size * options.radii_A[1]}}, places);
        for (size_t i = 0; i < places.size(); ++i)
            eluting_.at(peak).push_back(static_cast<float>(weights[i] * (alone[i] - water_per_cm)));
    }
}

Frame SolutionExperiment::read(uint64_t id) {
    std::seed_seq sequence{series_.seed, series_.seed >> 32, uint64_t{options_.buffer}, id};
    Random random{sequence};
    const double monitor = std::round(usual_monitor * std::uniform_real_distribution{0.95, 1.05}(random));
    const float damage = options_.damage_from && id >= *options_.damage_from ? 1 : 0;
    std::vector<float> counts(sample_.size());
    for (size_t i = 0; i < counts.size(); ++i)
        counts[i] = static_cast<float>(monitor) * (sample_[i] + damage * aggregates_[i]);
    for (size_t peak = 0; options_.elution && peak < eluting_.size(); ++peak) {
        const double off =
            (static_cast<double>(id) / static_cast<double>(series_.frames) - (peak == 0 ? 0.35 : 0.6)) / 0.035;
        const auto share = static_cast<float>(monitor * (peak == 0 ? 0.15 : 1) * std::exp(-off * off / 2));
        for (size_t i = 0; i < counts.size(); ++i) counts[i] += share * eluting_.at(peak)[i];
    }
    Frame frame{.user_data_json = fmt::format(R"({{"monitor": {}}})", monitor)};
    frame.images.push_back(Exposer{header_, std::move(counts), 1}.expose({}, random, series_.encoding));
    return frame;
}

}  // namespace beambroker::simulator
