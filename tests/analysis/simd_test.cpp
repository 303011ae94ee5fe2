#include "core/simd.hpp"

#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "analysis/azint/value_counts.hpp"
#include "analysis/crystallography/index/refine.hpp"
#include "analysis/pixels/pixels.hpp"
#include "analysis/roi/roi.hpp"
#include "analysis/spots/dispersion_simd.hpp"
#include "analysis/spots/low_counts_simd.hpp"
#include "analysis/spots/ring_test_simd.hpp"
#include "core/bitshuffle.hpp"
#include "tests/support/crystals.hpp"
#include "tests/support/instruction_sets.hpp"

namespace beambroker::test {
namespace {

TEST_CASE("every instruction set copies past the cache, at any alignment and no byte too far") {
    Bytes from(1000);
    std::iota(from.begin(), from.end(), uint8_t{1});
    for_each_target([&] {
        for (const size_t skew : {0U, 1U, 16U}) {
            for (const size_t bytes : {0U, 63U, 64U, 65U, 901U}) {
                alignas(64) std::array<uint8_t, 1024> to{};
                auto expected = to;
                std::copy_n(from.data() + 3, bytes, expected.data() + skew);
                copy_past_cache(to.data() + skew, from.data() + 3, bytes);
                CHECK(to == expected);
            }
        }
    });
}

/// Noise with spots, a gap, and values at the edges of the type and of the valid range.
struct Scene {
    Picture picture;
    PixelRange range;
    Bytes bytes;
    Image image;

    Scene(PixelType type, double background, int64_t shift, const PixelLimits& limits, uint32_t width, uint32_t height)
        : picture{noisy_picture(width, height, type, background, 7)}, range{PixelRange::of(type, limits)} {
        const int64_t greatest = range.least + (int64_t{1} << (8 * bytes_per_pixel(type))) - 1;
        const std::array edges{range.least, range.low - 1,  range.low,  range.high,
                               greatest,    range.high + 1, int64_t{0}, range.no_data};
        for (size_t i = 0; i < picture.values.size(); ++i) {
            int64_t value = picture.values[i] + shift;
            if (i < picture.values.size() / 4 && i % 41 == 0) value = edges.at(i / 41 % edges.size());
            if (i % width / 3 == 20) value = range.blank;
            picture.values[i] = std::clamp(value, range.least, greatest);
        }
        bytes = picture.bytes();
        image = {bytes.data(), type, width, height, range};
    }

    bool valid(size_t pixel) const { return picture.values[pixel] >= range.low && picture.values[pixel] <= range.high; }
};

void for_each_scene(const std::function<void(const Scene&)>& check, uint32_t width = 149, uint32_t height = 20) {
    const PixelLimits narrow{.underload = 2, .saturation = 60, .no_data = 5};
    for (const PixelType type : all_pixel_types) {
        for (const auto& [background, shift, limits] : std::initializer_list<std::tuple<double, int64_t, PixelLimits>>{
                 {0.5, 0, {}}, {4, -4, {}}, {8, 0, narrow}, {30, -8100, {}}, {7900, 0, {}}, {9200, 0, {}}}) {
            CAPTURE(name_of(type), background, shift);
            check(Scene{type, background, shift, limits, width, height});
        }
    }
}

TEST_CASE("every instruction set shuffles and unshuffles as the format defines") {
    std::mt19937 random{1};
    for (const size_t width : {1U, 2U, 4U}) {
        for (const size_t count : {8U, 128U, 512U, 1272U}) {
            CAPTURE(width, count);
            Bytes planes(count * width);
            for (uint8_t& byte : planes) byte = static_cast<uint8_t>(random());
            Bytes expected(planes.size());
            for (size_t bit = 0; bit < 8 * planes.size(); ++bit) {
                const size_t plane = bit / count;
                expected[bit % count * width + plane / 8] |= (planes[bit / 8] >> bit % 8 & 1) << plane % 8;
            }
            for_each_target([&] {
                Bytes elements(planes.size());
                bit_unshuffle(planes.data(), elements.data(), count, width);
                CHECK(elements == expected);
                Bytes shuffled(planes.size());
                bit_shuffle(expected.data(), shuffled.data(), count, width);
                CHECK(shuffled == planes);
            });
        }
    }
}

void check_tally(const Image& image) {
    PixelTally expected;
    with_pixel_bits(image.type, [&]<class Bits>(Bits) {
        for (uint32_t i = 3; i < image.pixel_count(); ++i) expected.add(image.as<Bits>()[i], image.range);
    });
    for_each_target([&] {
        PixelTally tally;
        tally_pixels(image, 3, image.pixel_count(), tally);
        CHECK(tally.sum == expected.sum);
        CHECK(tally.valid == expected.valid);
        CHECK(tally.saturated == expected.saturated);
        CHECK(tally.highest == expected.highest);
        CHECK(tally.lowest_inverted == expected.lowest_inverted);
    });
}

TEST_CASE("every instruction set tallies pixels as the scalar rule does") {
    for_each_scene([](const Scene& scene) { check_tally(scene.image); });
    for (const int fill : {254, 255}) {
        Bytes bytes(40000, static_cast<uint8_t>(fill));
        check_tally({bytes.data(), PixelType::uint8, 200, 200, PixelRange::of(PixelType::uint8, {})});
    }
}

TEST_CASE("every instruction set sums regions as the scalar rule does") {
    const std::vector<Run> runs{{0, 0, 1100}, {1, 7, 1}, {1, 30, 77}, {2, 1, 1099}, {3, 100, 1000}};
    const auto check = [&](const Scene& scene) {
        RoiSums expected{};
        with_pixel_bits(scene.image.type, [&]<class Bits>(Bits) {
            for (const Run& run : runs) expected.add<Bits>(scene.image, run, 0, 1);
        });
        for_each_target([&] {
            const RoiSums sums = sum_runs(scene.image, runs);
            CHECK(sums.sum == expected.sum);
            CHECK(sums.pixels == expected.pixels);
            CHECK(sums.highest == expected.highest);
            CHECK((sums.squares == expected.squares));
            CHECK((sums.sum_times_x == expected.sum_times_x));
            CHECK((sums.sum_times_y == expected.sum_times_y));
        });
    };
    for_each_scene(check, 1100, 4);
}

constexpr uint32_t cells = 50;

std::vector<uint16_t> cells_of(const Image& image) {
    std::vector<uint16_t> cell(image.pixel_count());
    for (size_t i = 0; i < cell.size(); ++i) cell[i] = i % 53 < 4 ? azint::no_cell : i / 11 % cells;
    return cell;
}

TEST_CASE("every instruction set counts each binned pixel once, frame after frame") {
    for_each_scene([](const Scene& scene) {
        using Counts = std::map<std::pair<uint32_t, int64_t>, uint64_t>;
        const std::vector<int64_t>& values = scene.picture.values;
        const std::vector<uint16_t> cell = cells_of(scene.image);
        const auto add_to = [&](Counts& counts, uint32_t i) {
            if (values[i] != 0 || !scene.valid(i)) ++counts[{cell[i], values[i]}];
        };
        Counts expected;
        for (uint32_t i = 0; i < values.size(); ++i) {
            if (cell[i] != azint::no_cell) add_to(expected, i);
        }
        azint::ValueCounts counter{{.cells = cells, .cell = cell.data()}};
        std::set<uint32_t> invalid;
        const auto changed = [&](uint32_t pixel, bool is_invalid) {
            if (!(is_invalid ? invalid.insert(pixel).second : invalid.erase(pixel) == 1)) FAIL("it has not changed");
        };
        Bytes other_bytes{scene.bytes.rbegin(), scene.bytes.rend()};
        Image other_frame = scene.image;
        other_frame.pixels = other_bytes.data();
        for_each_target([&] {
            counter.count(other_frame, [](auto...) {}, changed, [](auto...) {});
            Counts counts;
            bool all_valid = true;
            counter.count(
                scene.image, [&](uint32_t pixel) { add_to(counts, pixel); }, changed,
                [&](uint32_t in_cell, int64_t value, uint32_t pixels) {
                    all_valid = all_valid && value >= scene.range.low && value <= scene.range.high;
                    counts[{in_cell, value}] += pixels;
                });
            for (const uint32_t pixel : invalid) add_to(counts, pixel);
            CHECK(std::ranges::none_of(invalid, [&](uint32_t pixel) { return scene.valid(pixel); }));
            CHECK(all_valid);
            CHECK((counts == expected));
        });
    });
}

TEST_CASE("every instruction set finds the pixels above their ring's threshold") {
    for_each_scene([](const Scene& scene) {
        const std::vector<uint16_t> cell = cells_of(scene.image);
        RingRows rings{scene.image.width, scene.image.height, cell.data()};
        for (const std::array<uint32_t, 3> levels : {std::array{3U, 8000U, 0xFFFFFFFFU}, {70000U, 300U, 0U}}) {
            std::array<uint32_t, cells> of_cell{};
            for (uint32_t i = 0; i < cells; ++i) of_cell.at(i) = levels.at(i / 17);
            const uint32_t lowest_inverted = ~std::ranges::min(of_cell);
            std::vector<uint32_t> expected;
            for (uint32_t i = 0; i < cell.size(); ++i) {
                if (cell[i] == azint::no_cell || !scene.valid(i)) continue;
                if (scene.picture.values[i] > of_cell.at(cell[i])) expected.push_back(i);
            }
            rings.use({cell.data(), of_cell.data(), &lowest_inverted});
            for_each_target([&] {
                std::vector<uint32_t> found;
                for (uint32_t y = 0; y < scene.image.height; ++y) {
                    for (const uint32_t x : rings.strong_columns(scene.image, y)) {
                        found.push_back(y * scene.image.width + x);
                    }
                }
                CHECK(found == expected);
            });
        }
    });
}

TEST_CASE("no instruction set's screen loses a pixel that the dispersion test finds strong") {
    size_t strong = 0;
    int turn = 0;
    for_each_scene([&](const Scene& scene) {
        // With no margin above Poisson noise, half of the windows pass, and many only just.
        SpotSettings settings;
        settings.window_px = 3 + 2 * (turn % 7);
        settings.sigma_background = turn % 5;
        settings.sigma_strong = turn % 4 == 0 ? 1.5 : 0;
        settings.gain = turn % 11 == 0 ? 0.6 : 1;
        ++turn;
        CAPTURE(settings.window_px, settings.sigma_background);
        const Dispersion test{settings, scene.image};
        const auto is_strong = [&](WindowSums window, int x, int y) {
            return with_pixel_bits(scene.image.type,
                                   [&]<class Bits>(Bits) { return test.is_strong<Bits>(window, x, y); });
        };
        const WindowSums too_large{~0U, 0};  // so that the window is added up afresh
        const auto width = static_cast<int>(scene.image.width);
        const auto height = static_cast<int>(scene.image.height);
        std::vector<int> expected;
        for (int i = 0; i < width * height; ++i) {
            if (is_strong(too_large, i % width, i / width)) expected.push_back(i);
        }
        strong += expected.size();
        WindowRow windows{scene.image.width, settings.window_px};
        for_each_target([&] {
            std::vector<int> found;
            for (int y = 0; y < height; ++y) {
                for (const auto& [column, window] : windows.screen(test, y)) {
                    const auto x = static_cast<int>(column);
                    if (is_strong(window, x, y)) found.push_back(y * width + x);
                }
            }
            CHECK(found == expected);
        });
        if (scene.range.low < 0) return;
        LowCountRow low_counts{scene.image.width, settings};
        for_each_target([&] {
            std::vector<int> found;
            for (int y = 0; y < height; ++y) {
                if (y == 9) low_counts.screen(scene.image, 15);  // so that it must start afresh
                for (const uint32_t column : low_counts.screen(scene.image, y)) {
                    const auto x = static_cast<int>(column);
                    if (is_strong(too_large, x, y)) found.push_back(y * width + x);
                }
            }
            CHECK(found == expected);
        });
    });
    CHECK(strong > 5000);
}

TEST_CASE("every instruction set indexes and refines to the same bits") {
    using namespace indexing;
    const simulator::CrystalExperiment source{{.stills = true}};
    const Experiment experiment{source.header().geometry};
    std::vector<Observation> spots;
    for (const auto& [hkl, spot] : source.reflections(0)) {
        if (spot.counts > 20) spots.push_back({{spot.x_px + 0.5, spot.y_px + 0.5}});
    }
    IndexSettings settings;
    settings.unit_cell = simulator::CrystalExperiment::cell;
    const auto search = make_cpu_search();
    std::vector<Crystal> crystals;
    for_each_target([&] {
        const Answer answer = Indexer{settings, *search}.first_lattice(experiment.vectors_of(spots));
        REQUIRE(answer.status == Status::indexed);
        const Solution& found = answer.lattices.front();
        crystals.push_back(refine(experiment, spots, found.basis, {0.15, found.ideal, found.bravais}).crystal);
        CHECK(crystals.back().share > 0.9);
        CHECK((crystals.back() == crystals.front()));
    });
}

}  // namespace
}  // namespace beambroker::test
