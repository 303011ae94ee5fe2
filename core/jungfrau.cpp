#include "core/jungfrau.hpp"

#include <algorithm>
#include <limits>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace beambroker::jungfrau {

std::optional<std::string> Calibration::defect() const {
    if (!fault.empty()) return fault;
    if (!gain_ADU_per_keV) return "there are no gains; set jungfrau.gain_files";
    if (!pedestal_ADU) {
        return "there is no pedestal yet; take a dark run with G0, and with G1 and G2 forced, or set "
               "jungfrau.pedestal_file";
    }
    if (!(photon_energy_keV > 0)) return "the photon energy is not known; set jungfrau.photon_energy_keV";
    return std::nullopt;
}

Tables Calibration::tables() const {
    return {pedestal_ADU->data(), gain_ADU_per_keV->data(), pedestal_ADU->size() / gains,
            static_cast<float>(photon_energy_keV)};
}

FrameNotes FrameNotes::in(const std::string& user_data_json) {
    const auto fields = nlohmann::json::parse(user_data_json, nullptr, false);
    FrameNotes notes;
    if (!fields.is_object()) return notes;
    const nlohmann::json forced = fields.value("forced_gain", nlohmann::json{});
    notes.forced_gain = forced == 1 ? 1 : forced == 2 ? 2 : 0;
    notes.partial = fields.contains("missing_ports") || fields.contains("missing_packets");
    notes.other_storage_cell = fields.contains("other_storage_cell");
    for (const nlohmann::json& drift : fields.value("pedestal_drift_ADU", nlohmann::json{})) {
        const bool is_credible = drift.is_number() && std::abs(drift.get<double>()) <= adc_bits;
        notes.drift_ADU.push_back(is_credible ? drift.get<float>() : 0);
    }
    return notes;
}

void FrameNotes::drifts_of_rows(bool follows_drift, std::span<float> drifts) const {
    for (size_t row = 0; row < drifts.size(); ++row)
        drifts[row] = follows_drift && !drift_ADU.empty() ? drift_ADU[row * drift_ADU.size() / drifts.size()] : 0;
    if (forced_gain != 0 || other_storage_cell) std::ranges::fill(drifts, std::numeric_limits<float>::quiet_NaN());
}

void convert_rows(const Tables& tables, std::span<const float> drifts_ADU, size_t first, size_t end, uint16_t* words) {
    constexpr size_t row_pixels = size_t{chip_px} * module_width;
    const Tables own = tables;
    for (size_t row = first; row < end; ++row) {
        const float drift_ADU = drifts_ADU[row];
        for (size_t pixel = row * row_pixels; pixel < (row + 1) * row_pixels; ++pixel)
            words[pixel] = own.convert(words[pixel], pixel, drift_ADU);
    }
}

void place_chips(Geometry& geometry, uint32_t modules) {
    const std::vector<Panel> spread = geometry.placed_panels(spread_width, modules * spread_height);
    std::vector<Panel> chips;
    std::vector<std::string> names;
    for (uint32_t index = 0; index < 8 * modules; ++index) {
        const uint32_t column = index % 4;
        const uint32_t row = index / 4;
        const uint32_t x = column * spread_chip_px;
        const uint32_t y = row / 2 * spread_height + row % 2 * spread_chip_px;
        const auto holder = std::ranges::find_if(
            spread, [&](const Panel& panel) { return panel.window.contains(x + chip_px / 2, y + chip_px / 2); });
        if (holder == spread.end()) continue;
        chips.push_back({{column * chip_px, row * chip_px, chip_px, chip_px},
                         holder->position_m(x, y),
                         holder->fast_m,
                         holder->slow_m});
        names.push_back(
            fmt::format("{}_chip{}", geometry.panel_name(static_cast<size_t>(holder - spread.begin())), index % 8));
    }
    geometry.set_panels(std::move(chips), std::move(names));
}

PixelWindow raw_window(const PixelWindow& spread) {
    const auto within_module = [](uint32_t at) {
        return at / spread_chip_px * chip_px + std::min(at % spread_chip_px, chip_px - 1);
    };
    const auto row = [&](uint32_t y) { return y / spread_height * module_height + within_module(y % spread_height); };
    const uint32_t x = within_module(spread.x);
    const uint32_t y = row(spread.y);
    return {x, y, within_module(spread.right() - 1) + 1 - x, row(spread.bottom() - 1) + 1 - y};
}

std::string_view module_of(std::string_view panel_name) {
    return panel_name.substr(0, panel_name.rfind("_chip"));
}

}  // namespace beambroker::jungfrau
