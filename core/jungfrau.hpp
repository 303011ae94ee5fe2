#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/bytes.hpp"
#include "core/geometry.hpp"

/// A JUNGFRAU's raw words, and how they become photons. The array has its modules one below the other.
namespace beambroker::jungfrau {

constexpr uint32_t chip_px = 256;
constexpr uint32_t module_width = 4 * chip_px;
constexpr uint32_t module_height = 2 * chip_px;
constexpr size_t module_pixels = size_t{module_width} * module_height;
constexpr uint32_t gains = 3;
constexpr double pixel_m = 75e-6;

constexpr uint16_t adc_bits = 0x3FFF;
constexpr uint16_t saturated_word = 0xC000;
constexpr uint16_t missing_word = 0xFFFF;

// Converted pixels have 16 bits and no sign.
constexpr uint16_t most_photons = 65533;
constexpr uint16_t saturated = 65534;
constexpr uint16_t no_data = 65535;

// In the pixel mask.
constexpr uint32_t bad_pixel_bit = 1U << 1;
constexpr uint32_t double_pixel_bit = 1U << 7;

constexpr bool is_stack_of_modules(uint32_t width, uint32_t height) {
    return width == module_width && height > 0 && height % module_height == 0;
}

/// 0, 1 or 2; or `gains` if the word is no reading.
constexpr uint32_t gain_of(uint16_t word) {
    const uint32_t bits = word >> 14;
    if (bits == 2 || word == missing_word || word == 0x4000 || word == saturated_word) return gains;
    return bits == 3 ? 2 : bits;
}

constexpr float photons_in(uint16_t word, float pedestal_ADU, float gain_ADU_per_keV, float energy_keV) {
    return (static_cast<float>(word & adc_bits) - pedestal_ADU) / (gain_ADU_per_keV * energy_keV);
}

/// A calibration's arrays, in the memory of either processor.
struct Tables {
    const float* pedestal_ADU;
    const float* gain_ADU_per_keV;
    size_t pixels;
    float energy_keV;

    /// A drift that is NaN makes every pixel no data. So does a reading far below its pedestal, which noise cannot
    /// give.
    constexpr uint16_t convert(uint16_t word, size_t pixel, float drift_ADU) const {
        const uint32_t gain = gain_of(word);
        const size_t place = (gain < gains ? gain : 0) * pixels + pixel;
        const float photons = photons_in(word, pedestal_ADU[place] + (gain == 0 ? drift_ADU : 0 * drift_ADU),
                                         gain_ADU_per_keV[place], energy_keV);
        const bool is_number = photons > -1e30F && photons < 1e30F;
        if (word == saturated_word && is_number) return saturated;
        if (gain == gains || !is_number || photons < -1.5F) return no_data;
        if (photons > most_photons) return saturated;
        return static_cast<uint16_t>(photons > 0 ? photons + 0.5F : 0);
    }
};

/// All that turns a series' raw words into photons.
struct Calibration {
    SharedArray<float> gain_ADU_per_keV;  ///< [3, y, x], or null
    SharedArray<float> pedestal_ADU;      ///< likewise; NaN for a bad pixel
    double photon_energy_keV = 0;
    bool high_gain = false;     ///< the first gain is HG0
    bool follows_drift = true;  ///< the frames' drifts count from this pedestal
    std::string fault;          ///< of the files that the settings name

    /// Why frames cannot be converted.
    std::optional<std::string> defect() const;
    Tables tables() const;

    bool operator==(const Calibration&) const = default;
};

/// What a raw frame's user data says about converting it.
struct FrameNotes {
    uint32_t forced_gain = 0;         ///< 1 or 2 in a dark run
    bool other_storage_cell = false;  ///< than that of its series' pedestal
    bool partial = false;
    std::vector<float> drift_ADU;  ///< of G0, for each of some equal stretches of rows; or empty

    static FrameNotes in(const std::string& user_data_json);
    /// For each row of chips. It is NaN if the frame has no photons to give.
    void drifts_of_rows(bool follows_drift, std::span<float> drifts) const;
};

/// In place. `drifts_ADU` has one for each row of chips, and these are the rows from `first` up to `end`.
void convert_rows(const Tables& tables, std::span<const float> drifts_ADU, size_t first, size_t end, uint16_t* words);

/// Those at the borders between a module's chips have twice the width, or twice the height.
constexpr bool is_double_pixel(uint32_t x, uint32_t y) {
    const auto at_border = [](uint32_t at, uint32_t side) {
        return at > 0 && at + 1 < side && (at % chip_px == 0 || at % chip_px == chip_px - 1);
    };
    return at_border(x, module_width) || at_border(y % module_height, module_height);
}

// Other programs give each double pixel two places, which makes a module 1030 x 514.
constexpr uint32_t spread_chip_px = chip_px + 2;
constexpr uint32_t spread_width = module_width + 6;
constexpr uint32_t spread_height = module_height + 2;

/// From a geometry for such modules, one below the other, makes one with a panel for each chip of the raw ones.
void place_chips(Geometry& geometry, uint32_t modules);
/// The raw pixels that a window of such modules covers.
PixelWindow raw_window(const PixelWindow& spread);
/// What the name of a chip's panel has before its number. Chips with the same one are a piece of silicon.
std::string_view module_of(std::string_view panel_name);

}  // namespace beambroker::jungfrau
