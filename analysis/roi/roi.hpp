#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "analysis/roi/float_sums.hpp"

namespace beambroker {

/// Exact sums over some valid pixels. All zeros is empty.
struct RoiSums {
    unsigned __int128 squares;
    __int128 sum_times_x;
    __int128 sum_times_y;
    int64_t sum;
    uint32_t pixels;
    uint32_t highest;  ///< counted from the least valid value

    BB_HOST_DEVICE RoiSums operator+(const RoiSums& other) const {
        return {squares + other.squares, sum_times_x + other.sum_times_x, sum_times_y + other.sum_times_y,
                sum + other.sum,         pixels + other.pixels,           std::max(highest, other.highest)};
    }

    /// Adds every `step`th pixel of a run, from its `first`. It does not rely on the pixel stage, which may be off.
    /// So many pixels are loaded `at_once`, before the first is waited for.
    template <class Bits, uint32_t at_once = 1>
    BB_HOST_DEVICE void add(const Image& image, const Run& run, uint32_t first, uint32_t step) {
        const Bits* row = image.as<Bits>() + size_t{run.y} * image.width;
        int64_t in_run = 0;
        int64_t times_x = 0;
        const uint32_t end = run.x + run.length;
        for (uint32_t from = run.x + first; from < end; from += at_once * step) {
            std::array<Bits, at_once> loaded{};
            for (uint32_t i = 0; i < at_once; ++i)
                loaded[i] = from + i * step < end ? row[from + i * step] : static_cast<Bits>(image.range.blank);
            for (uint32_t i = 0; i < at_once; ++i) {
                const Bits bits = loaded[i];
                if (!image.range.contains(bits) || bits == static_cast<Bits>(image.range.no_data)) continue;
                const int64_t value = image.range.value(bits);
                const uint64_t square = static_cast<uint64_t>(value) * static_cast<uint64_t>(value);
                in_run += value;
                times_x += value * (from + i * step);
                squares += square;
                pixels += 1;
                highest = std::max(highest, static_cast<uint32_t>(value - image.range.low));
            }
        }
        sum += in_run;
        sum_times_x += times_x;
        sum_times_y += static_cast<__int128>(in_run) * run.y;
    }
};

/// Sums over named regions, which may overlap.
class RoiStage {
public:
    static constexpr const char* name = "roi";
    static constexpr const char* title = "summing of regions of interest";
    static constexpr bool takes_floats = true;
    static bool wanted(const Settings& settings) { return !settings.analysis.get<SharedSettings>().rois.empty(); }

    explicit RoiStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    /// `sums` has an entry for each batch.
    void report(std::span<const RoiSums> sums, FrameWork& work) const;

private:
    struct Columns {
        ColumnId sum, squares, max, pixels, x, y;
    };

    TakeFloatSums float_reporter() const;

    bool floats_;
    std::shared_ptr<const RoiRuns> runs_;
    std::vector<Columns> columns_;
};

/// What `RoiSums::add` makes of these runs.
RoiSums sum_runs(const Image& image, std::span<const Run> runs);

}  // namespace beambroker
