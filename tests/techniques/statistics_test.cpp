#include "analysis/crystallography/statistics.hpp"

#include <numeric>

#include "analysis/crystallography/summaries.hpp"
#include "core/json.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

const LayoutPtr& layout() {
    static const auto one = std::make_shared<const ResultLayout>(ResultLayout{1, "{}", {{"hit"}, {"indexed"}}});
    return one;
}

FrameResult judged(uint64_t id, Value hit, Value indexed = int64_t{0}) {
    return {.frame_id = id, .layout = layout(), .values = {std::move(hit), std::move(indexed)}};
}

FrameResult blank(uint64_t id) {
    return judged(id, int64_t{0});
}

Json json_of(const CrystalStatistics& statistics) {
    Json fields;
    statistics.summary()(fields);
    return fields;
}

std::vector<std::string> words_for(const SweepReport& sweep) {
    std::vector<std::string> lines;
    put_crystals_into_words({{"sweep", to_json(sweep)}}, lines);
    return lines;
}

TEST_CASE("rates count only frames that were judged, and recent ones forget the start") {
    CrystalStatistics statistics{false};
    CHECK_FALSE(static_cast<bool>(statistics.summary()));
    for (uint64_t id = 0; id < 1000; ++id) statistics.add(judged(id, int64_t{1}, int64_t{id % 4 == 0}));
    for (uint64_t id = 1000; id < 2000; ++id) statistics.add(blank(id));
    statistics.add(judged(2000, {}, {}));
    const Json report = json_of(statistics);
    CHECK(report["frames"] == 2000);
    CHECK(report["hit_rate"] == 0.5);
    CHECK(report["indexing_rate"] == 0.125);
    CHECK(report["indexing_rate_of_hits"] == 0.25);
    CHECK(report["recent_hit_rate"] == 0);
    CHECK(report["cell"].is_null());
}

TEST_CASE("a frame that came before its sweep's lattice counts once as a hit, and once as indexed") {
    CrystalStatistics statistics{true};
    statistics.add(judged(0, int64_t{1}));
    CHECK(json_of(statistics)["indexing_rate"].is_null());
    FrameResult second = judged(0, int64_t{1}, int64_t{1});
    second.crystals.emplace_back();
    statistics.add_again(second);
    CHECK(json_of(statistics)["indexing_rate"] == 1);
    CHECK(json_of(statistics)["frames"] == 1);
}

TEST_CASE("a cell histogram keeps every crystal within a bounded number of bins") {
    CrystalStatistics statistics{false};
    for (int i = 0; i <= 1000; ++i) {
        FrameResult result = blank(0);
        result.crystals = {{Lattice::of({{50 + 0.1 * i, 60.02, 70}, {90, 90, 90}})}};
        statistics.add(result);
    }
    const Json cell = json_of(statistics)["cell"];
    const auto counts = cell["a_A"]["counts"].get<std::vector<uint64_t>>();
    CHECK(real_in(cell["a_A"]["mean"]) == Approx(100));
    CHECK(real_in(cell["a_A"]["std"]) == Approx(0.1 * std::sqrt(1001 * 1002 / 12.0)));
    CHECK(counts.size() <= 100);
    CHECK(std::accumulate(counts.begin(), counts.end(), uint64_t{0}) == 1001);
    CHECK(cell["b_A"]["counts"].get<std::vector<uint64_t>>() == std::vector<uint64_t>{1001});
    CHECK(real_in(cell["b_A"]["centers"].at(0)) == Approx(60.025));
}

TEST_CASE("I/sigma is averaged by resolution, over whole reflections that are not overloaded") {
    const bool rotation = GENERATE(false, true);
    FrameResult result = blank(0);
    result.reflections = {{.d_A = 3, .intensity = 30, .variance = 9},
                          {.d_A = 3.1F, .intensity = -4, .variance = 4},
                          {.d_A = 1.9F, .intensity = 5, .variance = 25},
                          {.flags = Reflection::overloaded, .d_A = 3, .intensity = 1e6, .variance = 1},
                          {.d_A = 3, .intensity = 0, .variance = 0}};
    CrystalStatistics statistics{rotation};
    statistics.add(result);
    if (rotation) statistics.add(result.reflections);
    const Json shells = json_of(statistics)["shells"];
    REQUIRE(shells.size() == 2);
    CHECK(real_in(shells[0]["d_max_A"]) == Approx(1 / 0.3));
    CHECK(real_in(shells[0]["d_min_A"]) == Approx(1 / 0.35));
    CHECK(shells[0]["reflections"] == 2);
    CHECK(shells[0]["mean_i_over_sigma"] == 4);
    CHECK(shells[1]["mean_i_over_sigma"] == 1);
}

TEST_CASE("a sweep is reported with its lattice and refined geometry, or with why it has none") {
    SweepModel model{.crystal = {Lattice::of({{79, 79, 38}, {90, 90, 90}}), {'t', 'P', 'c'}}};
    model.crystal.share = 0.9;
    model.crystal.residual_px = 0.25;
    model.geometry.pixel_x_m = model.geometry.pixel_y_m = 1e-4;
    model.geometry.corner_m = {0.01, 0.02, 0.15};
    const auto lines = words_for({model});
    REQUIRE(lines.size() == 2);
    CHECK(lines[0].starts_with("lattice tP 79.00 79.00 38.00 90.00 90.00 90.00: 90.0% of the spots, residual 0.25 "));
    CHECK(lines[1] == "refined beam centre 100.00, 200.00; distance 150.00 mm");

    const SweepReport without{.absent = "too few spots"};
    CHECK(to_json(without)["distance_mm"].is_null());
    CHECK(words_for(without) == std::vector<std::string>{"no lattice: too few spots"});
}

}  // namespace
}  // namespace beambroker::test
