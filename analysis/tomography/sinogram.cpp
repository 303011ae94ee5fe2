#include "analysis/tomography/sinogram.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "analysis/tomography/angles.hpp"
#include "core/median.hpp"

namespace beambroker::tomography {

double sum_of(std::span<const float> values) {
    // Several sums, so that none waits for the one before.
    std::array<float, 32> sums{};
    const size_t whole = values.size() - values.size() % sums.size();
    for (size_t first = 0; first < whole; first += sums.size()) {
        for (size_t i = 0; i < sums.size(); ++i) sums[i] += values[first + i];
    }
    return std::accumulate(sums.begin(), sums.end(), 0.0) +
           std::accumulate(values.data() + whole, values.data() + values.size(), 0.0);
}

void BlockMeans::measure(const Sinogram& sinogram) {
    width_ = sinogram.width;
    projections_ = sinogram.size();
    means_.assign(blocks * width_, 0);
    for (size_t block = 0; block < blocks; ++block) {
        const std::span<float> sums = std::span{means_}.subspan(block * width_, width_);
        for (size_t index = start_of(block); index < start_of(block + 1); ++index)
            std::ranges::transform(sums, sinogram.projection(index), sums.begin(), std::plus{});
        const float share = 1 / static_cast<float>(std::max<size_t>(start_of(block + 1) - start_of(block), 1));
        for (float& sum : sums) sum *= share;
    }
}

std::vector<float> BlockMeans::of_part(size_t part, size_t parts) const {
    const size_t first = part * blocks / parts;
    const size_t end = (part + 1) * blocks / parts;
    std::vector<float> mean(width_);
    for (size_t block = first; block < end; ++block) {
        const float share = static_cast<float>(start_of(block + 1) - start_of(block)) /
                            static_cast<float>(start_of(end) - start_of(first));
        for (size_t column = 0; column < width_; ++column) mean[column] += share * means_[block * width_ + column];
    }
    return mean;
}

void take_away(const Sinogram& sinogram, std::span<const float> of_columns, std::span<const float> of_projections,
               float factor, std::span<float> rest) {
    std::vector<float> stripes(of_columns.begin(), of_columns.end());
    stripes.resize(sinogram.width);
    for (size_t index = 0; index < sinogram.size(); ++index) {
        const float level = of_projections.empty() ? 0 : of_projections[index];
        std::ranges::transform(sinogram.projection(index), stripes, &rest[index * sinogram.width],
                               [=](float value, float stripe) { return factor * (value - stripe - level); });
    }
}

void drop_strays(Sinogram& sinogram) {
    constexpr size_t neighbours = 15;
    const size_t count = sinogram.size();
    if (count < neighbours) return;
    std::vector<double> means(count);
    for (size_t i = 0; i < count; ++i) means[i] = sum_of(sinogram.projection(i)) / sinogram.width;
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
