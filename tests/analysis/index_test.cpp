#include "analysis/crystallography/index/indexer.hpp"
#include "app/crystallography/flaws.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/crystals.hpp"

namespace beambroker::test {
namespace {

using indexing::Status;
using simulator::CrystalExperiment;

Status status_of(const Analyser& analyser) {
    return static_cast<Status>(analyser.number("index_status"));
}

TEST_CASE("a simulated still gives its cell, and the beam centre that it was made with", "[fft]") {
    CrystalExperiment source{{.stills = true}};
    std::vector<std::string> settings{with_indexing, "geometry.beam_center_px=[527,561]"};
    if (GENERATE(true, false)) settings.emplace_back(with_lysozyme);
    Analyser analyser{source.header(), settings};
    analyser.analyse(source.read(0));
    REQUIRE(analyser.number("lattice_count") == 1);
    const Crystal& crystal = analyser.result.crystals.front();
    CHECK(crystal.bravais.symbol() == "tP");
    CHECK(crystal.lattice.volume() == Approx(79.1 * 79.1 * 37.9).epsilon(0.003));
    CHECK(analyser.get<float>("indexed_share") > 0.97);
    CHECK(analyser.get<float>("index_residual_px") < 0.5);
    CHECK(analyser.floats("refined_beam_center_px")[0] == Approx(526).margin(0.2));
    CHECK(analyser.floats("refined_beam_center_px")[1] == Approx(562).margin(0.2));
}

TEST_CASE("the least size of a spot is the one that indexes best, and the listed spots are those") {
    CrystalExperiment source{{.stills = true}, {.detector = "500K"}};
    const SeriesHeader& header = source.header();
    std::mt19937 random{5};
    const auto chosen_for = [&](size_t spot_pixels, size_t single_strays) {
        Picture picture{header.width, header.height, PixelType::uint16, 1};
        for (const auto& [hkl, spot] : source.reflections(0)) {
            const auto x = static_cast<size_t>(std::lround(spot.x_px + 0.5 - 0.5 * static_cast<double>(spot_pixels)));
            if (spot.counts < 30 || x >= header.width - spot_pixels) continue;
            for (size_t i = 0; i < spot_pixels; ++i)
                picture.at(x + i, static_cast<size_t>(std::lround(spot.y_px))) = 90;
        }
        for (size_t i = 0; i < single_strays; ++i) picture.values[random() % picture.values.size()] = 90;
        Analyser analyser{header, {with_indexing, with_lysozyme, "analysis.spots.min_pixels=null"}};
        analyser.analyse(picture.frame());
        REQUIRE(status_of(analyser) == Status::indexed);
        CHECK(std::ranges::min(analyser.get<std::vector<int32_t>>("spot_pixels")) >= analyser.number("min_pixels"));
        CHECK(analyser.get<float>("indexed_share") > 0.8);
        return analyser.number("min_pixels");
    };
    CHECK(chosen_for(3, 200) == 3);
    CHECK(chosen_for(2, 200) == 2);
    CHECK(chosen_for(1, 0) == 1);
}

TEST_CASE("hot pixels, full ice rings and an all-bright frame give no hit and no lattice", "[fft]") {
    const Picture shape{400, 420, PixelType::uint16};
    std::vector<std::string> settings{with_indexing, "analysis.spots.min_pixels=null", "analysis.azint.bins=400",
                                      "analysis.spots.max_strong_pixels=5000",
                                      std::string{"analysis.spots.method="} + GENERATE("adaptive", "dispersion")};
    if (GENERATE(true, false)) settings.emplace_back(with_lysozyme);
    Analyser analyser{shape.header(), settings};
    std::mt19937 random{6};
    const auto analyse = [&](const auto& mean_of) {
        Picture picture = shape;
        for (size_t i = 0; i < picture.values.size(); ++i) {
            picture.values[i] = std::poisson_distribution<int64_t>{mean_of(i)}(random);
        }
        analyser.analyse(picture.frame());
        CHECK(analyser.number("indexed") == 0);
        CHECK(analyser.result.reflections.empty());
        const int64_t* hit = analyser.result.find<int64_t>("hit");
        CHECK((hit == nullptr || *hit == 0));
        return status_of(analyser);
    };
    CHECK(analyse([](size_t) { return 2.0; }) == Status::too_few_spots);
    CHECK(analyse([&](size_t) { return random() % (shape.values.size() / 50) == 0 ? 900.0 : 2.0; }) !=
          Status::overflow);
    analyse([&](size_t i) { return 2 + 20 * simulator::ice_rings(shape.place_of(i).q_inv_A); });
    CHECK(analyser.number("ice") == 1);
    CHECK(analyse([](size_t) { return 30000.0; }) != Status::overflow);
    CHECK(analyse([&](size_t i) { return i % 4 == 0 && i / shape.width % 4 == 0 ? 900.0 : 2.0; }) == Status::overflow);
}

}  // namespace
}  // namespace beambroker::test
