#include "analysis/beam/symmetry.hpp"

#include <algorithm>
#include <bit>

#include "gpu/fft/fft.hpp"

namespace beambroker::beam {
namespace {

constexpr uint32_t longest_side = 256;
constexpr double clipped_share = 0.01;
constexpr double least_mirrored_share = 0.01;  // of the exposed cells
constexpr double fewest_mirrored_cells = 64;
constexpr double least_correlation = 0.2;
constexpr size_t peak_reach = 4;
constexpr size_t most_peaks = 5;

using Plane = std::vector<double>;
using Spectrum = std::vector<std::complex<double>>;

/// Cell a meets cell b of the turned grid at a + b, so a plane is twice the grid's size.
struct Correlation {
    size_t width;
    size_t height;
    Plane coefficient;
    Plane overlap;  ///< in cells
};

/// Square roots of the counts, with the extremes clipped, a mean of 0 and a variance of 1. Empty for a flat grid.
Plane levelled(const Grid& grid) {
    const auto root = [](const Cell& cell) { return std::copysign(std::sqrt(std::abs(cell.mean())), cell.mean()); };
    Plane sorted;
    for (const Cell& cell : grid.cells) {
        if (cell.exposure > 0) sorted.push_back(root(cell));
    }
    if (sorted.empty()) return {};
    std::ranges::sort(sorted);
    const auto count = static_cast<double>(sorted.size());
    const double low = sorted[static_cast<size_t>(clipped_share * count)];
    const double high = sorted[static_cast<size_t>((1 - clipped_share) * count)];
    if (high - low <= 1e-5 * std::abs(high)) return {};

    double mean = 0;
    double variance = 0;
    for (const double value : sorted) mean += std::clamp(value, low, high) / count;
    for (const double value : sorted) variance += std::pow(std::clamp(value, low, high) - mean, 2) / count;
    Plane values(grid.cells.size());
    for (size_t i = 0; i < values.size(); ++i) {
        if (grid.cells[i].exposure == 0) continue;
        values[i] = (std::clamp(root(grid.cells[i]), low, high) - mean) / std::sqrt(variance);
    }
    return values;
}

/// A power of two, or three quarters of one.
size_t quick_length(size_t least) {
    const size_t power = std::bit_ceil(least);
    return power / 4 * 3 >= least ? power / 4 * 3 : power;
}

Correlation correlate(const Grid& grid, const Plane& values, FftBackend backend, gpu::Fallbacks& fallbacks) {
    const size_t width = quick_length(2 * size_t{grid.width});
    const size_t height = quick_length(2 * size_t{grid.height});
    fft::HostPlan plan{{.shape = {height, width}, .element = fft::Element::float64}, backend, fallbacks};

    const auto transform = [&](const auto& of_value) {
        Plane plane(width * height);
        for (size_t i = 0; i < values.size(); ++i) {
            if (grid.cells[i].exposure > 0) plane[i / grid.width * width + i % grid.width] = of_value(values[i]);
        }
        Spectrum spectrum(plan.layout().spectrum_size);
        plan.forward(plane, spectrum);
        return spectrum;
    };
    const auto convolve = [&](Spectrum first, const Spectrum& second) {
        for (size_t i = 0; i < first.size(); ++i) first[i] *= second[i];
        Plane plane(width * height);
        plan.inverse(first, plane);
        return plane;
    };
    const Spectrum exposed = transform([](double) { return 1.0; });
    const Spectrum image = transform([](double value) { return value; });
    // Turning swaps the two sides of the overlap, so both have the same sum and the same sum of squares.
    const Plane sums = convolve(image, exposed);
    const Plane squares = convolve(transform([](double value) { return value * value; }), exposed);

    Correlation result{width, height, convolve(image, image), convolve(exposed, exposed)};
    for (size_t i = 0; i < sums.size(); ++i) {
        const double cells = result.overlap[i] = std::round(result.overlap[i]);
        const double from_mean = cells > 0 ? sums[i] * sums[i] / cells : 0;
        const double spread = squares[i] - from_mean;
        result.coefficient[i] = cells > 0 && spread > 1e-6 * cells ? (result.coefficient[i] - from_mean) / spread : 0;
    }
    return result;
}

/// Where the parabola through three values has its top, from the middle one.
double vertex(double before, double at, double after) {
    const double bend = 2 * at - before - after;
    return bend > 0 ? std::clamp(0.5 * (after - before) / bend, -0.5, 0.5) : 0;
}

std::vector<PixelPosition> peaks_of(const Correlation& correlation, const Grid& grid) {
    const auto& [width, height, coefficient, overlap] = correlation;
    const auto exposed = std::ranges::count_if(grid.cells, [](const Cell& cell) { return cell.exposure > 0; });
    const double enough = std::max(fewest_mirrored_cells, least_mirrored_share * static_cast<double>(exposed));

    // A small overlap agrees by chance more easily, so peaks are ranked by significance.
    std::vector<std::pair<double, size_t>> peaks;
    for (size_t i = width; i + width < coefficient.size(); ++i) {
        const double value = coefficient[i];
        if (overlap[i] < enough || value < least_correlation) continue;
        if (std::max({coefficient[i - 1], coefficient[i + 1], coefficient[i - width], coefficient[i + width]}) >
            value) {
            continue;
        }
        bool highest = true;
        for_square(i, peak_reach, width, height,
                   [&](size_t near) { highest = highest && correlation.coefficient[near] <= value; });
        if (highest) peaks.emplace_back(std::atanh(std::min(value, 0.9999)) * std::sqrt(overlap[i]), i);
    }
    std::ranges::sort(peaks, std::greater{});
    peaks.resize(std::min(peaks.size(), most_peaks));

    std::vector<PixelPosition> centers;
    for (const auto& [significance, i] : peaks) {
        const size_t row = i / width;
        const double x =
            static_cast<double>(i % width) + vertex(coefficient[i - 1], coefficient[i], coefficient[i + 1]);
        const double y =
            static_cast<double>(row) + vertex(coefficient[i - width], coefficient[i], coefficient[i + width]);
        centers.push_back({0.5 * (x + 1) * grid.bin, 0.5 * (y + 1) * grid.bin});
    }
    return centers;
}

std::vector<PixelPosition> peaks_in(const Grid& grid, FftBackend backend, gpu::Fallbacks& fallbacks) {
    const Plane values = levelled(grid);
    if (values.empty()) return {};
    const auto on_device = [&] { return correlate(grid, values, backend, fallbacks); };
    const auto on_host = [&] { return correlate(grid, values, FftBackend::fftw, fallbacks); };
    if (backend == FftBackend::fftw) return peaks_of(on_host(), grid);
    return peaks_of(gpu::with_fallback(fallbacks, gpu::Fallback::beam_center, on_device, on_host), grid);
}

/// Redraws the grid as seen along the beam, where its rings are round, and finds the peaks there.
std::vector<PixelPosition> peaks_seen_squarely(const Grid& grid, const Rings& view, FftBackend backend,
                                               gpu::Fallbacks& fallbacks) {
    std::vector<Cell> seen;  // with their places in the facing plane
    for (const Cell& cell : grid.cells) {
        if (cell.exposure == 0) continue;
        const auto place = view.onto_facing_plane({cell.x, cell.y});
        if (!place || std::max(std::abs(place->x), std::abs(place->y)) > 2 * view.half_size_px()) continue;
        seen.push_back({cell.counts, static_cast<float>(view.at(cell).gain * cell.exposure),
                        static_cast<float>(place->x), static_cast<float>(place->y)});
    }
    if (seen.size() < 2) return {};
    const auto [left, right] = std::ranges::minmax(seen, {}, &Cell::x);
    const auto [top, bottom] = std::ranges::minmax(seen, {}, &Cell::y);
    const double step =
        std::max(right.x - left.x, bottom.y - top.y) / (std::min(grid.longer_side(), longest_side) - 1.0);
    const auto column_of = [&, from = left.x](const Cell& cell) {
        return static_cast<uint32_t>((cell.x - from) / step);
    };
    const auto row_of = [&, from = top.y](const Cell& cell) { return static_cast<uint32_t>((cell.y - from) / step); };

    Grid square{column_of(right) + 1, row_of(bottom) + 1, 1, {}};
    square.cells.resize(size_t{square.width} * square.height);
    for (const Cell& cell : seen) {
        Cell& sum = square.cells[size_t{row_of(cell)} * square.width + column_of(cell)];
        sum.counts += cell.counts;
        sum.exposure += cell.exposure;
    }
    std::vector<PixelPosition> peaks = peaks_in(square, backend, fallbacks);
    for (PixelPosition& peak : peaks) peak = view.from_facing_plane({left.x + step * peak.x, top.y + step * peak.y});
    // Far from the detector a ray may not meet its plane at all.
    std::erase_if(peaks, [&](PixelPosition peak) { return !(std::hypot(peak.x, peak.y) < 8 * view.half_size_px()); });
    return peaks;
}

}  // namespace

std::vector<PixelPosition> centers_of_symmetry(const Grid& grid, Rings view, FftBackend backend,
                                               gpu::Fallbacks& fallbacks) {
    if (!view.distorted()) {
        return peaks_in(grid.coarser((grid.longer_side() + longest_side - 1) / longest_side), backend, fallbacks);
    }
    // The view depends a little on the centre, so the second is taken from the first one's peak.
    const std::vector<PixelPosition> first = peaks_seen_squarely(grid, view, backend, fallbacks);
    if (first.empty()) return {};
    view.center = first.front();
    return peaks_seen_squarely(grid, view, backend, fallbacks);
}

}  // namespace beambroker::beam
