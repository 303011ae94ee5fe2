#include "analysis/azint/azint.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.hpp"

namespace beambroker {
namespace {

constexpr double unit_weight = 1 << azint::weight_bits;

struct Ray {
    Vec3 direction;
    double path_m;
    double q_inv_A;
};

Ray ray_to_pixel(const Geometry& geometry, uint32_t x, uint32_t y) {
    const Vec3 position = geometry.position_m(x + 0.5, y + 0.5);
    const double path_m = length(position);
    const Vec3 direction = (1 / path_m) * position;
    return {direction, path_m, 2 * std::numbers::pi / geometry.wavelength_A * length(direction - Vec3{0, 0, 1})};
}

/// On a plane, q is extreme only at the edges and where the line of the beam meets it.
std::pair<double, double> q_range_on_detector(const StageInputs& inputs) {
    std::pair range{std::numeric_limits<double>::max(), 0.0};
    const auto include = [&](double x, double y) {
        const double q = ray_to_pixel(inputs.geometry, static_cast<uint32_t>(std::clamp(x, 0.0, inputs.width - 1.0)),
                                      static_cast<uint32_t>(std::clamp(y, 0.0, inputs.height - 1.0)))
                             .q_inv_A;
        range = {std::min(range.first, q), std::max(range.second, q)};
    };
    for (uint32_t i = 0; i < std::max(inputs.width, inputs.height); ++i) {
        include(i, 0);
        include(i, inputs.height);
        include(0, i);
        include(inputs.width, i);
    }
    const PixelPosition center = inputs.geometry.beam_center();
    for (int dy = -2; dy <= 2; ++dy) {
        for (int dx = -2; dx <= 2; ++dx) include(center.x + dx, center.y + dy);
    }
    return range;
}

/// At most 1: the solid angle is relative to a pixel at the foot of the detector's normal.
double weight_of(const Ray& ray, double distance_m, const AzintSettings& settings) {
    double weight = 1;
    if (settings.solid_angle) {
        const double cosine = distance_m / ray.path_m;
        weight = cosine * cosine * cosine;
    }
    if (settings.polarization_factor) {
        const auto [x, y, z] = ray.direction;
        weight *= 0.5 * (1 + z * z - *settings.polarization_factor * (x * x - y * y));
    }
    return std::clamp(weight, 0.0, 1.0);
}

}  // namespace

AzintStage::AzintStage(const StageInputs& inputs, ResultLayout& layout)
    : inputs_{inputs}, settings_{inputs.settings->analysis.azint} {
    if (const auto defect = inputs.geometry.defect()) throw Withheld{*defect};
    const auto [least, greatest] = q_range_on_detector(inputs);
    q_min_inv_A_ = settings_.q_min_inv_A.value_or(least);
    q_max_inv_A_ = settings_.q_max_inv_A.value_or(greatest);
    if (!(q_min_inv_A_ < q_max_inv_A_) || !std::isfinite(q_max_inv_A_)) {
        fail<Withheld>(
            "the detector covers q from {:.4g} to {:.4g} 1/A, which leaves no range to bin; see "
            "analysis.azint.q_min_inv_A and q_max_inv_A",
            least, greatest);
    }

    std::vector<double> centers(bins());
    const double step = (q_max_inv_A_ - q_min_inv_A_) / bins();
    for (uint32_t bin = 0; bin < bins(); ++bin) centers[bin] = q_min_inv_A_ + (bin + 0.5) * step;
    layout.constants.push_back({"az_int_bin_to_q", "/entry/azint/q", "1/angstrom", std::move(centers)});

    const auto add = [&](const char* key, const char* dataset, ValueType type, const char* description) {
        return layout.add({.name = key,
                           .path = std::string{"/entry/azint/"} + dataset,
                           .type = type,
                           .unit = type == ValueType::float32 ? "counts" : "",
                           .description = description,
                           .shape = Shape::fixed,
                           .length = bins()});
    };
    intensity_ = add("az_int_profile", "I", ValueType::float32, "mean corrected intensity of a pixel");
    error_ = add("az_int_errors", "I_errors", ValueType::float32, "Poisson standard error of the mean");
    spread_ = add("az_int_std", "I_std", ValueType::float32, "Poisson standard deviation of a pixel");
    count_ = add("az_int_count", "count", ValueType::int32, "valid pixels in the bin");
}

const azint::Tables& AzintStage::tables() const {
    return tables_.get([&] { return build_tables(); });
}

azint::Tables AzintStage::build_tables() const {
    azint::Tables built{std::vector<uint16_t>(inputs_.pixel_count(), azint::no_bin),
                        std::vector<uint32_t>(inputs_.pixel_count()), std::vector<azint::Tables::Totals>(bins())};
    const double bins_per_q = bins() / (q_max_inv_A_ - q_min_inv_A_);
    const double distance_m = inputs_.geometry.distance_m();
    for (uint32_t y = 0; y < inputs_.height; ++y) {
        for (uint32_t x = 0; x < inputs_.width; ++x) {
            const size_t pixel = size_t{y} * inputs_.width + x;
            if (inputs_.mask && is_masked((*inputs_.mask)[pixel])) continue;
            const Ray ray = ray_to_pixel(inputs_.geometry, x, y);
            const bool in_range = ray.q_inv_A >= q_min_inv_A_ && ray.q_inv_A <= q_max_inv_A_;
            if (!in_range) continue;
            const uint32_t bin = std::min(static_cast<uint32_t>((ray.q_inv_A - q_min_inv_A_) * bins_per_q), bins() - 1);
            const auto weight = static_cast<uint32_t>(weight_of(ray, distance_m, settings_) * unit_weight);
            built.bin[pixel] = static_cast<uint16_t>(bin);
            built.weight[pixel] = weight;
            built.totals[bin].pixels += 1;
            built.totals[bin].weight += weight;
            built.totals[bin].weight_squared += azint::squared(weight);
        }
    }
    return built;
}

void AzintStage::report(std::span<const uint64_t> sums, FrameResult& result) const {
    const auto& totals = tables().totals;
    std::vector<float> intensity(bins(), std::numeric_limits<float>::quiet_NaN());
    std::vector<float> error = intensity;
    std::vector<float> spread = intensity;
    std::vector<int32_t> count(bins());
    for (size_t bin = 0; bin < bins(); ++bin) {
        const auto sum = [&](azint::Sum which) { return sums[static_cast<size_t>(which) * bins() + bin]; };
        count[bin] = static_cast<int32_t>(totals[bin].pixels - sum(azint::lost_pixels));
        const double weight = static_cast<double>(totals[bin].weight - sum(azint::lost_weight)) / unit_weight;
        const double weight_squared =
            static_cast<double>(totals[bin].weight_squared - sum(azint::lost_weight_squared)) / unit_weight;
        if (weight_squared == 0) continue;
        // A pixel's variance is its count, with no floor of 1, which would inflate the errors of weak frames.
        const auto variance = static_cast<double>(sum(azint::positive_counts));
        intensity[bin] = static_cast<float>((variance - static_cast<double>(sum(azint::negative_counts))) / weight);
        error[bin] = static_cast<float>(std::sqrt(variance) / weight);
        spread[bin] = static_cast<float>(std::sqrt(variance / weight_squared));
    }
    result.values[intensity_] = std::move(intensity);
    result.values[error_] = std::move(error);
    result.values[spread_] = std::move(spread);
    result.values[count_] = std::move(count);
}

}  // namespace beambroker
