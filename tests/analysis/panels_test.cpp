#include <fmt/core.h>

#include "analysis/crystallography/index/spot_places.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/crystals.hpp"

namespace beambroker::test {
namespace {

/// Cuts the picture's detector into four at this pixel, and leaves them where they are.
SeriesHeader cut_into_quarters(const Picture& picture, uint32_t x, uint32_t y) {
    SeriesHeader header = picture.header();
    const Panel whole = header.geometry.placed_panels(picture.width, picture.height).front();
    const uint32_t right = picture.width - x;
    const uint32_t lower = picture.height - y;
    std::vector<Panel> panels;
    for (const PixelWindow window : {PixelWindow{0, 0, x, y}, {x, 0, right, y}, {0, y, x, lower}, {x, y, right, lower}})
        panels.push_back({window, whole.position_m(window.x, window.y), whole.fast_m, whole.slow_m});
    header.geometry.set_panels(panels, {"a", "b", "c", "d"});
    return header;
}

std::vector<std::pair<long, long>> spots_in_64ths(const Analyser& analyser, const PixelWindow& offset = {}) {
    std::vector<std::pair<long, long>> spots;
    for (size_t i = 0; const float x : analyser.floats("spot_x_px")) {
        spots.emplace_back(std::lround(64.0 * x) + 64L * offset.x,
                           std::lround(64.0 * analyser.floats("spot_y_px")[i++]) + 64L * offset.y);
    }
    return spots;
}

TEST_CASE("each panel has the spots that it would have as a detector of its own") {
    const PixelType type = GENERATE(PixelType::uint16, PixelType::int32);
    const auto [x, y] = GENERATE(std::pair{128U, 64U}, std::pair{77U, 131U}, std::pair{2U, 199U});
    Picture picture = noisy_picture(301, 203, type, 3, x);
    for (uint32_t column = x; column < picture.width; ++column) {
        for (uint32_t row = 0; row < y; ++row) picture.at(column, row) += 40;
    }
    for (uint32_t at = 10; at < 190; at += 15)
        picture.at(x - 1, at) = picture.at(x, at) = picture.at(at, y - 1) = picture.at(at, y) = 900;
    const std::vector<std::string> settings{"analysis.spots.min_pixels=1"};
    const SeriesHeader header = cut_into_quarters(picture, x, y);
    Analyser together{header, settings};
    together.analyse(picture.frame());
    const auto found = spots_in_64ths(together);

    size_t expected = 0;
    for (const Panel& panel : header.geometry.panels.list()) {
        const PixelWindow& window = panel.window;
        Picture part{window.width, window.height, type};
        for (uint32_t row = 0; row < window.height; ++row)
            std::copy_n(&picture.at(window.x, window.y + row), window.width, &part.at(0, row));
        Analyser alone{part.header(), settings};
        alone.analyse(part.frame());
        for (const auto& spot : spots_in_64ths(alone, window)) {
            ++expected;
            CHECK(std::ranges::any_of(found, [&](const auto& other) {
                return std::abs(other.first - spot.first) <= 1 && std::abs(other.second - spot.second) <= 1;
            }));
        }
    }
    CHECK(expected > 40);
    CHECK(found.size() == expected);
}

TEST_CASE("stills on tilted panels are indexed, and no reflection is summed across an edge") {
    simulator::CrystalExperiment source{{.stills = true, .tilt_deg = 6}};
    Analyser analyser{source.header(), {with_indexing, with_lysozyme}};
    analyser.analyse(source.read(0));
    REQUIRE(analyser.number("indexed") == 1);
    REQUIRE(analyser.result.reflections.size() > 100);
    const Detector& panels = source.header().geometry.panels;
    for (const Reflection& found : analyser.result.reflections) {
        REQUIRE(panels.at(found.x_px, found.y_px) != nullptr);
        CHECK(panels.at(found.x_px - 1.0, found.y_px - 1.0) == panels.at(found.x_px + 1.0, found.y_px + 1.0));
    }
}

TEST_CASE("spots that are placed together lie where each does alone") {
    Geometry geometry = CrystalExperiment{{.stills = true}, {.detector = "500K"}}.header().geometry;
    geometry.slow = rotate(geometry.slow, geometry.fast, 0.3);
    geometry.parallax = {.thickness_m = 450e-6, .attenuation_per_m = GENERATE(0.0, 900.0, 2e4)};
    std::vector<indexing::Observation> spots(19);
    for (double step = 0; indexing::Observation & spot : spots) spot.at = {53.3 * ++step, 7.25 + 400 / step};
    const indexing::SpotVectors absorbed = positions_of(geometry, spots, true);
    const indexing::SpotVectors surface = positions_of(geometry, spots, false);
    for (size_t i = 0; i < spots.size(); ++i) {
        CHECK(absorbed.at(i) == geometry.absorbed_at_m(spots[i].at.x, spots[i].at.y));
        CHECK(surface.at(i) == geometry.position_m(spots[i].at.x, spots[i].at.y));
    }
}

TEST_CASE("raw words become photons in all three gains, before any stage sees them") {
    constexpr std::array gain_ADU_per_keV{40.0F, -1.5F, -0.125F};
    constexpr std::array pedestal_ADU{3000.0F, 14000.0F, 15000.0F};
    constexpr std::array<int64_t, 3> gain_bits{0, 0x4000, 0xC000};
    constexpr std::array<uint64_t, 3> most_photons{20, 600, 9000};
    constexpr float energy_keV = 12;
    const float drift_ADU = GENERATE(0.0F, 300.0F);
    const Encoding encoding = GENERATE(Encoding::raw, Encoding::bslz4);

    Picture words{jungfrau::module_width, jungfrau::module_height, PixelType::uint16};
    const size_t pixels = words.values.size();
    std::vector<float> gains(3 * pixels);
    std::vector<float> pedestals(3 * pixels);
    std::mt19937 random{1};
    int64_t sum = 0;
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
        for (size_t gain = 0; gain < 3; ++gain) {
            gains[gain * pixels + pixel] = gain_ADU_per_keV.at(gain);
            pedestals[gain * pixels + pixel] = pedestal_ADU.at(gain) + static_cast<float>(pixel % 701);
        }
        const size_t gain = random() % 3;
        const auto photons = static_cast<int64_t>(random() % most_photons.at(gain));
        const float reading = pedestals[gain * pixels + pixel] + (gain == 0 ? drift_ADU : 0) +
                              static_cast<float>(photons) * energy_keV * gain_ADU_per_keV.at(gain);
        words.values[pixel] = gain_bits.at(gain) | std::lround(reading);
        sum += pixel < 4 ? 0 : photons;
    }
    std::ranges::copy(std::array{0xC000, 0xFFFF, 0x4000, 0x8001}, words.values.begin());
    SeriesHeader header = words.header();
    header.values = PixelValues::raw_words;
    header.limits = {.saturation = jungfrau::most_photons};
    header.calibration = {share(gains), share(pedestals), energy_keV};
    Analyser analyser{header,
                      {"jungfrau.double_pixels=keep", "jungfrau.photon_energy_keV=12", "analysis.spots.enabled=false"}};
    Frame frame = words.frame(0, encoding);
    frame.user_data_json = fmt::format(R"({{"pedestal_drift_ADU": [{}]}})", drift_ADU);
    analyser.analyse(frame);
    CHECK(analyser.number("pixel_sum") == sum);
    CHECK(analyser.number("saturated_pixels") == 1);
    CHECK(analyser.number("error_pixels") == 3);
}

}  // namespace
}  // namespace beambroker::test
