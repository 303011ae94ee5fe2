#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "analysis/azint/sums.hpp"
#include "analysis/stage.hpp"

namespace beambroker::azint {

/// How often each of the usual values occurs in each cell. Such a pixel costs the CPU one increment, and a zero none.
class ValueCounts {
public:
    static constexpr uint32_t strip_pixels = 1024;
    using StripBits = std::array<uint64_t, strip_pixels / 64>;

    /// The values that are counted, all of them valid, and where: at (value − first) · stride + cell.
    struct Table {
        int64_t first;
        int64_t last;
        uint32_t stride;
    };

    /// What a strip of pixels holds. Pixels without a cell are left out.
    struct Strip {
        std::span<uint32_t> places;  ///< in the table, of the usual values but 0
        std::span<uint32_t> others;  ///< the indices of the pixels that are valid but unusual
        uint32_t rows = 0;           ///< of the table, which the places reach
        StripBits invalid{};
    };

    explicit ValueCounts(const TableView& tables) : cell_{tables.cell}, cells_{tables.cells} {}

    /// Of the pixels that have a cell, it calls `other(pixel)` for each that is valid but unusual, and `changed(pixel,
    /// invalid)` for each that was valid in the last frame and is not now, or the reverse. Before the first frame, all
    /// were valid. Then it calls `counted(cell, value, pixels)` for the usual values but 0.
    template <class Other, class Changed, class Counted>
    void count(const Image& image, const Other& other, const Changed& changed, const Counted& counted) {
        const Table table = prepare(image);
        uint32_t rows = 0;
        for (uint32_t first = 0; first < image.pixel_count(); first += strip_pixels) {
            const Strip strip = count_strip(image, table, first);
            rows = std::max(rows, strip.rows);
            in_turns(strip.others, other);
            StripBits& before = invalid_[first / strip_pixels];
            for (uint32_t word = 0; word < before.size(); ++word) {
                const uint64_t now = strip.invalid[word];
                for (uint64_t bits = std::exchange(before[word], now) ^ now; bits != 0; bits &= bits - 1) {
                    const auto bit = static_cast<uint32_t>(std::countr_zero(bits));
                    changed(first + 64 * word + bit, (now >> bit & 1) != 0);
                }
            }
        }
        for (uint32_t row = 0; row < rows; ++row) {
            uint32_t* counts = counts_.data() + size_t{row} * table.stride;
            for (uint32_t line = 0; line < cells_; line += line_counts) {
                if (std::accumulate(counts + line, counts + line + line_counts, 0U, std::bit_or{}) == 0) continue;
                for (uint32_t cell = line; cell < line + line_counts; ++cell) {
                    if (counts[cell] != 0) counted(cell, table.first + row, std::exchange(counts[cell], 0));
                }
            }
        }
    }

private:
    static constexpr uint32_t line_counts = 16;  // in a cache line

    /// Neighbours often add to the same sum, and would wait for each other, so four parts of a list take turns.
    template <class Visit>
    static void in_turns(std::span<const uint32_t> list, const Visit& visit) {
        const size_t part = list.size() / 4;
        for (size_t i = 0; i < part; ++i) {
            for (size_t turn = 0; turn < 4; ++turn) visit(list[turn * part + i]);
        }
        for (const uint32_t entry : list.subspan(4 * part)) visit(entry);
    }

    Table prepare(const Image& image);
    Strip count_strip(const Image& image, const Table& table, uint32_t first);

    const uint16_t* cell_;
    uint32_t cells_;
    std::vector<uint32_t> counts_;  // all zeros between frames
    std::vector<uint32_t> places_;
    std::vector<uint32_t> others_;
    std::vector<StripBits> invalid_;
};

}  // namespace beambroker::azint
