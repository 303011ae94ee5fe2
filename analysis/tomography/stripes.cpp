#include "analysis/tomography/stripes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/median.hpp"

namespace beambroker::tomography {
namespace {

constexpr size_t sectors = 15;

/// The ends are repeated, so that whatever only rises or only falls is left as it is. All windows are sorted at once,
/// which vector instructions can do, unless they are wide.
std::vector<float> running_median(const std::vector<float>& values, size_t reach) {
    constexpr size_t together = 64;
    constexpr size_t widest_together = 31;
    const size_t window = 2 * reach + 1;
    std::vector<float> padded(values.size() + window + together, values.back());
    std::ranges::copy(values, std::fill_n(padded.begin(), reach, values.front()));
    std::vector<float> medians(values.size());
    std::vector<float> one;
    for (size_t i = 0; window > widest_together && i < values.size(); ++i) {
        one.assign(&padded[i], &padded[i + window]);
        medians[i] = median(one);
    }
    std::array<std::array<float, together>, widest_together> ranks{};
    for (size_t first = 0; window <= widest_together && first < values.size(); first += together) {
        // Each value sinks to its place among the least so far.
        for (size_t taken = 0; taken < window; ++taken) {
            std::array<float, together> next{};
            std::copy_n(&padded[first + taken], together, next.begin());
            for (size_t rank = 0; rank < std::min(taken, reach + 1); ++rank) {
                for (size_t i = 0; i < together; ++i) {
                    const float held = ranks[rank][i];
                    const float other = next[i];
                    ranks[rank][i] = held < other ? held : other;
                    next[i] = other < held ? held : other;
                }
            }
            if (taken <= reach) ranks[taken] = next;
        }
        std::copy_n(ranks[reach].begin(), std::min(together, values.size() - first), &medians[first]);
    }
    return medians;
}

/// Medians keep the edges of what is centred on the axis, such as a capillary. On a slope a median sees no stripe that
/// is lower than the step from one column to the next, so the slope is taken away first.
std::vector<float> stripes_in(const std::vector<float>& profile, size_t reach) {
    std::vector<float> steps(profile.size() - 1);
    for (size_t i = 0; i < steps.size(); ++i) steps[i] = profile[i + 1] - profile[i];
    const std::vector<float> slopes = running_median(steps, reach);
    std::vector<float> level(profile.size());
    for (size_t i = 0; i < steps.size(); ++i) level[i + 1] = level[i] + steps[i] - slopes[i];
    std::ranges::transform(level, running_median(level, reach), level.begin(), std::minus{});
    return level;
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

/// The standard deviation over the scan of how far `count` columns together lie outside the range of the two beside
/// them, for each first column.
template <size_t count>
std::vector<float> unsteadiness(const BlockMeans& means) {
    std::vector<float> sums(means.width()), squares(means.width()), excess(means.width());
    const size_t end = means.width() - count;
    float blocks = 0;
    means.for_each_block([&](std::span<const float> block) {
        // In two loops, which the compiler can then vectorise.
        for (size_t column = 1; column < end; ++column) {
            float sum = 0;
            for (size_t i = 0; i < count; ++i) sum += block[column + i];
            const float one = sum * (1.0F / count) - block[column - 1];
            const float other = sum * (1.0F / count) - block[column + count];
            // The lesser of the two if they have the same sign, and otherwise 0.
            excess[column] = (std::copysign(0.25F, one) + std::copysign(0.25F, other)) *
                             std::abs(std::abs(one + other) - std::abs(one - other));
        }
        for (size_t column = 1; column < end; ++column) {
            sums[column] += excess[column];
            squares[column] += excess[column] * excess[column];
        }
        ++blocks;
    });
    for (size_t i = 0; i < sums.size(); ++i)
        squares[i] = std::sqrt(std::max(squares[i] / blocks - sums[i] * sums[i] / (blocks * blocks), 0.0F));
    return squares;
}

struct Columns {
    size_t first;
    size_t count;
    float unsteadiness;
};

/// An edge or a thin part of the sample that sways also bends the profile beside it. A faulty column does not.
bool stands_alone(const BlockMeans& means, const Columns& columns) {
    const size_t before = columns.first - 1;
    const size_t after = columns.first + columns.count;
    double blocks = 0;
    std::array<double, 2> sums{}, squares{};
    means.for_each_block([&](std::span<const float> block) {
        const float across = (block[after] - block[before]) / static_cast<float>(columns.count + 1);
        const std::array bends{block[before] - block[before - 1] - across, block[after + 1] - block[after] - across};
        for (size_t side = 0; side < 2; ++side) sums[side] += bends[side], squares[side] += bends[side] * bends[side];
        ++blocks;
    });
    const auto variance = [&](size_t side) { return (squares[side] - sums[side] * sums[side] / blocks) / blocks; };
    return std::pow(columns.unsteadiness / 2, 2) > std::max(variance(0), variance(1));
}

/// Where a part of the sample turns back, it also lingers in one column, but then it has passed those on one side.
std::vector<Columns> unsteady_columns(const BlockMeans& means) {
    constexpr float striking = 6;
    constexpr float least_change = 0.003F;
    const std::array by_count{unsteadiness<1>(means), unsteadiness<2>(means), unsteadiness<3>(means)};
    const std::vector<float> usual = running_median(by_count.front(), 2);
    std::vector<float> all = by_count.front();
    const float floor = std::max(striking * median(all), least_change);
    std::vector<Columns> candidates;
    for (size_t count = 1; count <= by_count.size(); ++count) {
        for (size_t first = 2; first + count + 1 < usual.size(); ++first) {
            const float own = by_count.at(count - 1)[first];
            const float beside = std::max(usual[first - std::min<size_t>(first, 4)],
                                          usual[std::min(first + count + 3, usual.size() - 1)]);
            if (own > floor && own > striking * beside) candidates.push_back({first, count, own});
        }
    }
    std::ranges::sort(candidates, {},
                      [](const Columns& one) { return std::tuple{-one.unsteadiness, one.first, one.count}; });
    std::vector<Columns> found;
    for (const Columns& one : candidates) {
        const auto touches = [&](const Columns& other) {
            return one.first <= other.first + other.count + 1 && other.first <= one.first + one.count + 1;
        };
        if (std::ranges::none_of(found, touches)) found.push_back(one);
    }
    std::erase_if(found, [&](const Columns& one) { return !stands_alone(means, one); });
    return found;
}

}  // namespace

void spare_centred(std::span<float> stripes, double axis_px) {
    if (stripes.empty()) return;
    std::vector<double> heights(stripes.size());
    for (size_t i = 0; i < stripes.size(); ++i) heights[i] = std::abs(blurred(stripes, static_cast<double>(i)));
    const double striking = 8 * median(heights);
    constexpr size_t reach = 3;
    std::vector<float> kept(stripes.begin(), stripes.end());
    for (size_t i = 0; i < stripes.size(); ++i) {
        const auto column = static_cast<double>(i);
        // Any stripe on the axis is its own mirror image.
        if (std::abs(column - axis_px) < 1.5 || std::abs(stripes[i]) <= striking) continue;
        const double here = blurred(stripes, column);
        const double there = blurred(stripes, 2 * axis_px - column);
        if (std::abs(here) <= striking || std::abs(here - there) > std::abs(here + there) / 3) continue;
        for (size_t near = i - std::min(i, reach); near <= std::min(i + reach, stripes.size() - 1); ++near) {
            if (std::abs(stripes[near]) <= 4 * std::abs(stripes[i])) kept[near] = 0;
        }
    }
    std::ranges::copy(kept, stripes.begin());
}

std::vector<float> find_stripes(const BlockMeans& means, uint32_t window) {
    if (means.width() < 3 || means.projections() < sectors) return {};
    // A stripe is in every part of the scan. The sample's fine features pass through a column only in some.
    std::vector<std::vector<float>> by_sector(sectors);
    for (size_t sector = 0; sector < sectors; ++sector)
        by_sector[sector] = stripes_in(means.of_part(sector, sectors), window / 2);
    std::vector<float> stripes(means.width());
    std::vector<float> in_column(sectors);
    for (size_t column = 0; column < stripes.size(); ++column) {
        std::ranges::transform(by_sector, in_column.begin(), [&](const auto& found) { return found[column]; });
        stripes[column] = median(in_column);
    }
    return stripes;
}

size_t mend_unsteady_columns(Sinogram& sinogram, BlockMeans& means) {
    constexpr size_t least_projections = 60;
    if (sinogram.width < 16 || sinogram.size() < least_projections) return 0;
    size_t mended = 0;
    for (const Columns& columns : unsteady_columns(means)) {
        for (size_t index = 0; index < sinogram.size(); ++index) {
            const std::span<float> across = sinogram.projection(index).subspan(columns.first - 1, columns.count + 2);
            for (size_t i = 1; i <= columns.count; ++i)
                across[i] = std::lerp(across.front(), across.back(),
                                      static_cast<float>(i) / static_cast<float>(columns.count + 1));
        }
        mended += columns.count;
    }
    if (mended > 0) means.measure(sinogram);
    return mended;
}

}  // namespace beambroker::tomography
