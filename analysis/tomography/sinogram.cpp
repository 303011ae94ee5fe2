#include "analysis/tomography/sinogram.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/tomography/angles.hpp"
#include "core/median.hpp"

namespace beambroker::tomography {
namespace {

constexpr size_t sectors = 15;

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

std::vector<double> column_means(const Sinogram& sinogram, size_t first, size_t end) {
    std::vector<double> means(sinogram.width);
    for (size_t index = first; index < end; ++index) {
        std::ranges::transform(means, sinogram.projection(index), means.begin(), std::plus{});
    }
    for (double& mean : means) mean /= static_cast<double>(end - first);
    return means;
}

void subtract(Sinogram& sinogram, std::span<const float> profile) {
    for (size_t index = 0; index < sinogram.size(); ++index) {
        const std::span<float> projection = sinogram.projection(index);
        std::ranges::transform(projection, profile, projection.begin(), std::minus{});
    }
}

/// A mean over about three columns, which hardly depends on where the pixels lie. It is 0 outside.
double blurred(std::span<const float> stripes, double column) {
    double sum = 0;
    for (int64_t i = std::lround(column) - 2; i <= std::lround(column) + 2; ++i) {
        const double weight = std::max(2 - std::abs(static_cast<double>(i) - column), 0.0) / 4;
        if (i >= 0 && i < std::ssize(stripes)) sum += weight * stripes[static_cast<size_t>(i)];
    }
    return sum;
}

}  // namespace

void restore_centred(Sinogram& sinogram, std::span<const float> stripes, double axis_px) {
    if (stripes.empty()) return;
    std::vector<double> heights(stripes.size());
    for (size_t i = 0; i < stripes.size(); ++i) heights[i] = std::abs(blurred(stripes, static_cast<double>(i)));
    const double striking = 8 * median(heights);
    constexpr size_t reach = 3;
    std::vector<float> restored(stripes.size());
    for (size_t i = 0; i < stripes.size(); ++i) {
        const auto column = static_cast<double>(i);
        // Any stripe on the axis is its own mirror image.
        if (std::abs(column - axis_px) < 1.5 || std::abs(stripes[i]) <= striking) continue;
        const double here = blurred(stripes, column);
        const double there = blurred(stripes, 2 * axis_px - column);
        if (std::abs(here) <= striking || std::abs(here - there) > std::abs(here + there) / 3) continue;
        for (size_t near = i - std::min(i, reach); near <= std::min(i + reach, stripes.size() - 1); ++near) {
            if (std::abs(stripes[near]) <= 4 * std::abs(stripes[i])) restored[near] = -stripes[near];
        }
    }
    subtract(sinogram, restored);
}

std::vector<float> suppress_stripes(Sinogram& sinogram, uint32_t window) {
    if (sinogram.width < 3 || sinogram.size() < sectors) return {};
    // A stripe is in every part of the scan. The sample's fine features pass through a column only in some.
    std::vector<std::vector<double>> by_sector;
    for (size_t sector = 0; sector < sectors; ++sector) {
        const size_t first = sector * sinogram.size() / sectors;
        const size_t end = (sector + 1) * sinogram.size() / sectors;
        by_sector.push_back(stripes_in(column_means(sinogram, first, end), window / 2));
    }
    std::vector<float> stripes(sinogram.width);
    std::vector<double> in_column(sectors);
    for (size_t column = 0; column < stripes.size(); ++column) {
        std::ranges::transform(by_sector, in_column.begin(), [&](const auto& found) { return found[column]; });
        stripes[column] = static_cast<float>(median(in_column));
    }
    subtract(sinogram, stripes);
    return stripes;
}

void drop_strays(Sinogram& sinogram) {
    constexpr size_t neighbours = 15;
    const size_t count = sinogram.size();
    if (count < neighbours) return;
    std::vector<double> means(count);
    for (size_t i = 0; i < count; ++i) {
        const std::span<const float> projection = sinogram.projection(i);
        means[i] = std::accumulate(projection.begin(), projection.end(), 0.0) / sinogram.width;
    }
    std::vector<double> usual(count);
    std::vector<double> distances(count);
    for (size_t i = 0; i < count; ++i) {
        const auto near =
            std::span{means}.subspan(std::min(i - std::min(i, neighbours / 2), count - neighbours), neighbours);
        std::vector<double> window(near.begin(), near.end());
        usual[i] = median(window);
        distances[i] = std::abs(means[i] - usual[i]);
    }
    const double scatter = 15 * median(distances);

    size_t kept = 0;
    for (size_t i = 0; i < count; ++i) {
        const bool unlit = means[i] - usual[i] > std::max({0.5, usual[i], scatter});
        const bool empty = usual[i] - means[i] > std::max({0.01, 0.75 * usual[i], scatter});
        if (unlit || empty) continue;
        if (kept != i) std::ranges::copy(sinogram.projection(i), sinogram.projection(kept).begin());
        sinogram.angles_rad[kept++] = sinogram.angles_rad[i];
    }
    sinogram.stray_projections = count - kept;
    sinogram.angles_rad.resize(kept);
    sinogram.values.resize(kept * sinogram.width);
}

void merge_close_angles(Sinogram& sinogram) {
    // Within a bin, the rim of the view moves by 0.4 pixel at most.
    const size_t bins = std::max<size_t>(size_t{8} * sinogram.width, 1440);
    if (sinogram.size() <= bins) return;
    std::vector<std::vector<size_t>> members(bins);
    for (size_t i = 0; i < sinogram.size(); ++i) {
        const double turns = folded(sinogram.angles_rad[i], whole_turn) / whole_turn;
        members[std::min(static_cast<size_t>(turns * static_cast<double>(bins)), bins - 1)].push_back(i);
    }
    std::vector<double> angles_rad;
    std::vector<float> values;
    for (const std::vector<size_t>& bin : members) {
        if (bin.empty()) continue;
        double angles = 0;
        std::vector<double> sums(sinogram.width);
        for (const size_t i : bin) {
            angles += folded(sinogram.angles_rad[i], whole_turn);
            std::ranges::transform(sums, sinogram.projection(i), sums.begin(), std::plus{});
        }
        const auto count = static_cast<double>(bin.size());
        angles_rad.push_back(angles / count);
        for (const double sum : sums) values.push_back(static_cast<float>(sum / count));
    }
    sinogram.angles_rad = std::move(angles_rad);
    sinogram.values = std::move(values);
}

}  // namespace beambroker::tomography
