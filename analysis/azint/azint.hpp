#pragma once

#include <span>
#include <vector>

#include "analysis/stage.hpp"
#include "core/lazy.hpp"

namespace beambroker {

/// The profile is a ratio of sums: counts over weights, a pixel's weight being its solid angle times its
/// polarisation. The weights' sums are fixed for a series but for each frame's invalid pixels, so an engine adds up
/// only the counts, and what those pixels take away. Weights are fixed-point numbers, so every sum is exact.
namespace azint {

constexpr uint16_t no_bin = 0xFFFF;
constexpr int weight_bits = 30;

BB_HOST_DEVICE inline uint64_t squared(uint32_t weight) {
    return uint64_t{weight} * weight >> weight_bits;
}

/// An engine's sums are `sum_count` arrays, each with a value per bin.
enum Sum { positive_counts, negative_counts, lost_pixels, lost_weight, lost_weight_squared, sum_count };

struct Tables {
    std::vector<uint16_t> bin;     ///< per pixel; `no_bin` if it is masked or out of range
    std::vector<uint32_t> weight;  ///< per pixel
    struct Totals {
        uint64_t pixels = 0;
        uint64_t weight = 0;
        uint64_t weight_squared = 0;
    };
    std::vector<Totals> totals;  ///< per bin
};

struct DeviceTables;

}  // namespace azint

/// The mean intensity in rings of q, with its Poisson error. Pixels are not split.
class AzintStage {
public:
    static constexpr const char* name = "azint";
    static constexpr const char* title = "azimuthal integration";
    static bool wanted(const AnalysisSettings& settings) { return settings.azint.enabled; }

    AzintStage(const StageInputs& inputs, ResultLayout& layout);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    uint32_t bins() const { return settings_.bins; }
    const azint::Tables& tables() const;
    void report(std::span<const uint64_t> sums, FrameResult& result) const;

private:
    azint::Tables build_tables() const;

    StageInputs inputs_;
    AzintSettings settings_;
    double q_min_inv_A_ = 0;
    double q_max_inv_A_ = 0;
    Lazy<azint::Tables> tables_;
    Lazy<azint::DeviceTables> device_tables_;
    ColumnId intensity_ = 0, error_ = 0, spread_ = 0, count_ = 0;
};

}  // namespace beambroker
