#include <nlohmann/json.hpp>

#include "analysis/crystallography/grid/crystals.hpp"
#include "analysis/crystallography/grid/request.hpp"
#include "analysis/crystallography/grid/scan.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

const GridSettings usual{.peak_share = 0.5, .weakest_share = 0.1, .min_spots = 10};

Grid grid_of(const std::string& text) {
    return read_grid(nlohmann::json::parse(text));
}

/// The frame of each cell, as the map is read.
std::vector<uint64_t> frames_of(const std::string& choices) {
    const Grid grid = grid_of(R"({"size": [3, 2], "step_um": 1, )" + choices + "}");
    std::vector<uint64_t> frames(grid.cells());
    for (uint64_t id = 0; id < frames.size(); ++id) {
        REQUIRE(grid.frame_of(grid.cell_of(id)) == id);
        frames.at(grid.index_of(grid.cell_of(id))) = id;
    }
    return frames;
}

/// Spots of `pixels` each, the first `in_ice` of which lie in ice rings.
FrameResult with_spots(uint64_t id, size_t spots, size_t in_ice = 0, int32_t pixels = 5) {
    static const auto layout = std::make_shared<const ResultLayout>(
        ResultLayout{1, "{}", {{"spot_pixels"}, {"spot_ice"}, {"hit"}, {"spot_overflow"}}});
    std::vector<int32_t> ice(spots);
    std::fill_n(ice.begin(), in_ice, 1);
    return {.frame_id = id,
            .layout = layout,
            .values = {std::vector<int32_t>(spots, pixels), std::move(ice), int64_t{0}, int64_t{0}}};
}

TEST_CASE("a frame's cell follows from the fast axis, the starting corner and the snake") {
    using Frames = std::vector<uint64_t>;
    CHECK(frames_of(R"("snake": false)") == Frames{0, 1, 2, 3, 4, 5});
    CHECK(frames_of(R"("snake": true)") == Frames{0, 1, 2, 5, 4, 3});
    CHECK(frames_of(R"("fast_axis": "y")") == Frames{0, 2, 4, 1, 3, 5});
    CHECK(frames_of(R"("start": "top_right")") == Frames{2, 1, 0, 5, 4, 3});
    CHECK(frames_of(R"("start": "bottom_left", "snake": true)") == Frames{5, 4, 3, 0, 1, 2});
    CHECK(frames_of(R"("start": "bottom_right", "fast_axis": "y", "snake": true)") == Frames{5, 2, 1, 4, 3, 0});
}

TEST_CASE("a grid that is declared wrongly is refused with the key") {
    const auto [text, cause] = GENERATE(table<std::string, std::string>({
        {R"({"step_um": 1})", "size"},
        {R"({"size": [0, 2], "step_um": 1})", "size"},
        {R"({"size": [2.5, 2], "step_um": 1})", "size"},
        {R"({"size": [4294967296, 4294967296], "step_um": 1})", "at most 100000 cells"},
        {R"({"size": [2, 2]})", "step_um"},
        {R"({"size": [2, 2], "step_um": [1, -1]})", "step_um"},
        {R"({"size": [2, 2], "step_um": 1, "origin_um": 3})", "origin_um"},
        {R"({"size": [2, 2], "step_um": 1, "start": "left"})", "top_left"},
        {R"({"size": [2, 2], "step_um": 1, "snake": 1})", "true or false"},
        {R"({"size": [2, 2], "step_um": 1, "snaek": true})", "snake"},
    }));
    const std::string given = text;
    CHECK_MENTIONS(error_of([&] { grid_of(given); }), cause);
}

TEST_CASE("crystals are the regions above a share of the peak, ranked by their total") {
    const Grid grid{.size = {6, 3}, .step_um = {10, 20}, .origin_um = {100, -50}};
    // clang-format off
    const std::vector<int32_t> scores{100, 49, 0,  0,  0, 50,
                                        0,  0, 0, 60, 90,  0,
                                        0,  0, 0,  0,  0, -2};
    // clang-format on
    const GridAnswer answer = find_crystals(grid, scores, usual);
    CHECK(answer.threshold == 50);
    REQUIRE(answer.crystals.size() == 2);
    const GridCrystal& needle = answer.crystals[0];
    CHECK(needle.total == 200);
    CHECK(needle.cells == 3);
    CHECK(needle.peak_cell == GridCell{4, 1});
    CHECK(needle.least == GridCell{3, 0});
    CHECK(needle.greatest == GridCell{5, 1});
    CHECK(needle.center_um[0] == Approx(100 + 10 * (3 * 60 + 4 * 90 + 5 * 50) / 200.0));
    CHECK(needle.center_um[1] == Approx(-50 + 20 * 150 / 200.0));
    CHECK(needle.beside_unanalysed);
    CHECK(answer.crystals[1].center_um == GridPoint{100, -50});
    CHECK_FALSE(answer.crystals[1].beside_unanalysed);
}

TEST_CASE("a weaker crystal beside a strong one is found, but not a bump on its flank or in the background") {
    const auto peaks_in = [](const std::vector<int32_t>& scores) {
        std::vector<std::pair<int32_t, uint64_t>> peaks;
        for (const GridCrystal& crystal :
             find_crystals({.size = {static_cast<uint32_t>(scores.size()), 1}}, scores, usual).crystals)
            peaks.emplace_back(crystal.peak_score, crystal.cells);
        return peaks;
    };
    using Peaks = std::vector<std::pair<int32_t, uint64_t>>;
    CHECK(peaks_in({700, 1218, 200, 0, 300, 551, 280, 100}) == Peaks{{1218, 2}, {551, 3}});
    CHECK(peaks_in({700, 1218, 500, 350, 551, 280, 100}) == Peaks{{1218, 2}, {551, 1}});
    CHECK(peaks_in({700, 1218, 480, 551, 280, 20, 60, 20}) == Peaks{{1218, 2}});
}

TEST_CASE("there is no crystal only if every cell was analysed") {
    const auto result = [](const std::vector<int32_t>& scores) {
        return std::string{find_crystals({.size = {2, 1}}, scores, usual).result()};
    };
    CHECK(result({9, 0}) == "no_crystal");
    CHECK(result({9, -3}) == "inconclusive");
    CHECK(result({-2, -2}) == "inconclusive");
    CHECK(result({10, -3}) == "crystal");
}

TEST_CASE("of very many crystals the best are listed, and all are counted") {
    std::vector<int32_t> scores(200);
    for (size_t i = 0; i < scores.size(); i += 2) scores[i] = 1000 + static_cast<int32_t>(i);
    const GridAnswer answer = find_crystals({.size = {200, 1}}, scores, usual);
    CHECK(answer.crystals_found == 100);
    REQUIRE(answer.crystals.size() == 50);
    CHECK(answer.crystals.front().total == 1198);
    CHECK(answer.crystals.back().total == 1100);
}

TEST_CASE("two grids give back the point that was planted, for each axis and either way of turning") {
    const Vec3 axis = GENERATE(Vec3{1, 0, 0}, Vec3{-1, 0, 0}, Vec3{0, 1, 0}, Vec3{0, -1, 0});
    const double turn_deg = GENERATE(90.0, -90.0, 270.0, 65.0);
    const Vec3 planted{3, -4, 7};
    const auto seen_at = [](Vec3 place) {
        return GridAnswer{.crystals = {{.center_um = {place.x, place.y}, .total = 1}}};
    };
    const Grid first{.angle_deg = 20, .rotation_axis = axis};
    const Grid second{.angle_deg = 20 + turn_deg, .rotation_axis = axis};
    require_pair(first, second);
    const GridPairing pairing =
        pair_crystals(first, seen_at(planted), second, seen_at(rotate(planted, axis, radians(turn_deg))));
    REQUIRE(pairing.crystals.size() == 1);
    CHECK(length(pairing.crystals[0].center_um - planted) < 1e-9);
}

TEST_CASE("crystals are paired by their place along the axis, and not by their rank") {
    const Grid first{.size = {5, 1}, .angle_deg = 0};
    const Grid second{.size = {5, 1}, .angle_deg = 90};
    const auto pair = [&](const std::vector<int32_t>& a, const std::vector<int32_t>& b) {
        return pair_crystals(first, find_crystals(first, a, usual), second, find_crystals(second, b, usual));
    };
    const GridPairing crossed = pair({90, 0, 0, 0, 60}, {60, 0, 0, 0, 80});
    REQUIRE(crossed.crystals.size() == 2);
    CHECK(crossed.crystals[0].ranks == std::array<size_t, 2>{0, 1});
    CHECK(crossed.crystals[1].center_um.x == 4);
    CHECK_FALSE(crossed.crystals[0].ambiguous);
    CHECK(pair({90, 0, 60, 0, 0}, {50, 50, 50, 0, 0}).crystals.at(1).ambiguous);
    CHECK_MENTIONS(pair({90, 0, 0, 0, 0}, {0, 90, 0, 0, 0}).absent, "same place along the rotation axis");
    CHECK_MENTIONS(pair({0, 0, 0, 0, 0}, {0, 90, 0, 0, 0}).absent, "in the first grid");
}

TEST_CASE("grids that cannot give a depth make no pair") {
    CHECK_MENTIONS(error_of([] { require_pair({.angle_deg = 0}, {.angle_deg = 180}); }), "from a right angle");
    CHECK_MENTIONS(error_of([] { require_pair({}, {.angle_deg = 90}); }), "without angle_deg");
    CHECK_MENTIONS(error_of([] { require_pair({.angle_deg = 0}, {.angle_deg = 90, .rotation_axis = {0, 1, 0}}); }),
                   "rotation_axis");
}

TEST_CASE("a map leaves ice out, says why a cell has no score, and is answered by its last cell") {
    GridScan scan{{.size = {7, 1}}, nullptr};
    scan.use(usual);
    std::vector<GridMap> heard;
    scan.listen([&](GridMap map) { heard.push_back(std::move(map)); });
    FrameResult overflowed = with_spots(1, 0);
    overflowed.values[3] = int64_t{1};
    scan.add(overflowed, {});
    scan.add({2, Outcome::skipped}, {});
    scan.add({3, Outcome::corrupt}, {});
    scan.add(with_spots(5, 40, 0, 2), {.choose_min_pixels = true});
    scan.add(with_spots(7, 99), {});
    const auto now = Clock::now();
    scan.tick(now);
    scan.add({6, Outcome::failed}, {});
    scan.tick(now);
    RangeSet arrived;
    for (const uint64_t id : {0U, 1U, 2U, 3U, 5U, 6U, 7U}) arrived.insert(id);
    scan.close(arrived);
    REQUIRE(heard.size() == 1);
    CHECK(heard[0].scores == std::vector{-1, -6, -3, -4, -1, 0, -1});
    CHECK_FALSE(scan.report().answer);

    scan.add(with_spots(0, 30, 12), {});
    REQUIRE(heard.size() == 2);
    CHECK(heard[1].scores == std::vector{18, -6, -3, -4, -2, 0, -5});
    CHECK(heard[1].report.answer.value().crystals.at(0).total == 18);
    CHECK(heard[1].report.analysed == 2);
}

}  // namespace
}  // namespace beambroker::test
