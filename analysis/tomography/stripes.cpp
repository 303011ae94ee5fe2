#include <algorithm>

#include "analysis/tomography/sinogram.hpp"

namespace beambroker::tomography {
namespace {

constexpr size_t sectors = 15;

double median(std::vector<double>& values) {
    const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() / 2);
    std::ranges::nth_element(values, middle);
    return *middle;
}

/// The ends are repeated, so that whatever only rises or only falls is left as it is.
std::vector<double> running_median(const std::vector<double>& values, size_t reach) {
    std::vector<double> medians(values.size());
    std::vector<double> window(2 * reach + 1);
    for (size_t i = 0; i < values.size(); ++i) {
        for (size_t j = 0; j < window.size(); ++j)
            window[j] = values[std::clamp(i + j, reach, values.size() - 1 + reach) - reach];
        medians[i] = median(window);
    }
    return medians;
}

/// Medians keep the edges of what is centred on the axis, such as a capillary. On a slope a median sees no stripe that
/// is lower than the step from one column to the next, so the slope is taken away first.
std::vector<double> stripes_in(const std::vector<double>& profile, size_t reach) {
    std::vector<double> steps(profile.size() - 1);
    for (size_t i = 0; i < steps.size(); ++i) steps[i] = profile[i + 1] - profile[i];
    const std::vector<double> slopes = running_median(steps, reach);
    std::vector<double> level(profile.size());
    for (size_t i = 0; i < steps.size(); ++i) level[i + 1] = level[i] + steps[i] - slopes[i];
    std::ranges::transform(level, running_median(level, reach), level.begin(), std::minus{});
    return level;
}

std::vector<double> mean_of(const Sinogram& sinogram, size_t first, size_t end) {
    std::vector<double> means(sinogram.width);
    for (size_t index = first; index < end; ++index) {
        std::ranges::transform(means, sinogram.projection(index), means.begin(), std::plus{});
    }
    for (double& mean : means) mean /= static_cast<double>(end - first);
    return means;
}

}  // namespace

void suppress_stripes(Sinogram& sinogram, uint32_t window) {
    if (sinogram.width < 3 || sinogram.size() < sectors) return;
    // A stripe is in every part of the scan. The sample's fine features pass through a column only in some.
    std::vector<std::vector<double>> by_sector;
    for (size_t sector = 0; sector < sectors; ++sector) {
        const size_t first = sector * sinogram.size() / sectors;
        const size_t end = (sector + 1) * sinogram.size() / sectors;
        by_sector.push_back(stripes_in(mean_of(sinogram, first, end), window / 2));
    }
    std::vector<float> stripes(sinogram.width);
    std::vector<double> in_column(sectors);
    for (size_t column = 0; column < stripes.size(); ++column) {
        std::ranges::transform(by_sector, in_column.begin(), [&](const auto& found) { return found[column]; });
        stripes[column] = static_cast<float>(median(in_column));
    }
    for (size_t index = 0; index < sinogram.size(); ++index) {
        const std::span<float> projection = sinogram.projection(index);
        std::ranges::transform(projection, stripes, projection.begin(), std::minus{});
    }
}

}  // namespace beambroker::tomography
