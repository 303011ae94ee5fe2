#pragma once

#include <cmath>
#include <cstdint>

#include "core/host_device.hpp"

/// A profile is a ratio of sums: counts less dark, over weights, a pixel's weight being its solid angle times its
/// polarisation and its flat field. Weights and darks sum to the same for every frame but for its invalid pixels, so
/// an engine adds up only the counts, and what those pixels take away. All are integers, so every sum is exact.
namespace beambroker::azint {

/// A cell is one bin of one sector: sector * bins + bin.
constexpr uint16_t no_cell = 0xFFFF;
constexpr int weight_bits = 30;

/// An engine's sums are `sum_count` arrays, each with a value per cell. What a pixel adds to one fits in 32 bits.
enum Sum {
    positive_counts,
    negative_counts,
    lost_pixels,
    lost_weight,
    lost_weight_squared,
    lost_weight_squared_fine,
    lost_dark,
    lost_dark_fine,
    sum_count
};

/// The tables, where the engine can read them.
struct TableView {
    uint32_t bins;
    uint32_t cells;
    const uint16_t* cell;    ///< per pixel; `no_cell` if it is masked or out of range
    const uint32_t* weight;  ///< per pixel
    const float* dark;       ///< per pixel, or null
    const uint64_t* totals;  ///< the sums of a frame whose every pixel is lost
    double weight_unit;
    bool has_flat;  ///< weights may then be far below the greatest, and their squares need a second word

    static constexpr double largest_dark = 0x1p32;

    /// Calls `add(Sum, uint32_t)` with all that an invalid pixel takes away.
    template <class Add>
    BB_HOST_DEVICE void lose(uint32_t pixel, const Add& add) const {
        const uint32_t its_weight = weight[pixel];
        const uint64_t squared = uint64_t{its_weight} * its_weight;
        add(lost_pixels, 1);
        add(lost_weight, its_weight);
        add(lost_weight_squared, static_cast<uint32_t>(squared >> weight_bits));
        if (has_flat) add(lost_weight_squared_fine, static_cast<uint32_t>(squared) & ((1U << weight_bits) - 1));
        if (dark == nullptr) return;
        const auto fixed = static_cast<uint64_t>((dark[pixel] + largest_dark) * 0x1p20);
        add(lost_dark, static_cast<uint32_t>(fixed >> 24));
        add(lost_dark_fine, static_cast<uint32_t>(fixed) & 0xFFFFFF);
    }

    BB_HOST_DEVICE double signal_of(uint32_t pixel, int64_t value) const {
        return static_cast<double>(value) - (dark != nullptr ? dark[pixel] : 0.0);
    }
    bool is_used(uint32_t pixel) const { return cell[pixel] != no_cell || weight[pixel] > 0; }
    BB_HOST_DEVICE double weight_of(uint32_t pixel) const { return weight[pixel] * weight_unit; }
};

/// Of the valid pixels in a bin or a cell.
struct Moments {
    uint64_t pixels = 0;
    double dark = 0;
    double signal = 0;
    double variance = 0;
    double weight = 0;
    double weight_squared = 0;

    BB_HOST_DEVICE bool empty() const { return !(weight_squared > 0); }
    BB_HOST_DEVICE double mean() const { return signal / weight; }
    BB_HOST_DEVICE double error() const { return std::sqrt(variance) / weight; }
    BB_HOST_DEVICE double spread() const { return std::sqrt(variance / weight_squared); }
};

/// A group is a cell if there are `tables.cells` groups, and a bin of all sectors if there are `tables.bins`.
BB_HOST_DEVICE inline Moments moments_of(const TableView& tables, const uint64_t* sums, uint32_t group,
                                         uint32_t groups) {
    const auto over_cells = [&](const uint64_t* values, Sum which) {
        uint64_t total = 0;
        for (uint32_t cell = group; cell < tables.cells; cell += groups) total += values[which * tables.cells + cell];
        return total;
    };
    const auto kept = [&](Sum which) { return over_cells(tables.totals, which) - over_cells(sums, which); };
    Moments moments;
    moments.pixels = kept(lost_pixels);
    moments.weight = static_cast<double>(kept(lost_weight)) * tables.weight_unit;
    moments.weight_squared = (static_cast<double>(kept(lost_weight_squared)) * (1 << weight_bits) +
                              static_cast<double>(kept(lost_weight_squared_fine))) *
                             tables.weight_unit * tables.weight_unit;
    if (tables.dark != nullptr) {
        const auto unbiased = static_cast<int64_t>(kept(lost_dark) - (moments.pixels << 28));
        moments.dark = static_cast<double>(unbiased) * 16 + static_cast<double>(kept(lost_dark_fine)) * 0x1p-20;
    }
    // A pixel's variance is its count, with no floor of 1, which would inflate the errors of weak frames.
    moments.variance = static_cast<double>(over_cells(sums, positive_counts));
    moments.signal = moments.variance - static_cast<double>(over_cells(sums, negative_counts)) - moments.dark;
    return moments;
}

}  // namespace beambroker::azint
