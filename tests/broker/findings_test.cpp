#include <numeric>

#include <nlohmann/json.hpp>

#include "broker/cli/findings_text.hpp"
#include "broker/control/findings_json.hpp"
#include "broker/series/statistics.hpp"
#include "broker/series/veto.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using Ids = std::vector<uint64_t>;
using std::chrono::milliseconds;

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

struct Gate {
    explicit Gate(VetoMode mode, bool rotation = false, Veto::Patience patience = Veto::Patience::as_set)
        : settings{mode, 0, 1},
          veto{rotation,
               patience,
               {[this](const FramePtr& frame) { kept.push_back(frame->id); },
                [this](const FramePtr& frame) { dropped.push_back(frame->id); }}} {}

    void admit(uint64_t id) { veto.admit(std::make_shared<const Frame>(Frame{.id = id}), *layout(), settings, now); }
    /// The frame's flag, or -1 if it has none.
    int64_t judge(FrameResult result) {
        veto.judge(result, veto.extend(layout(), settings), settings, now);
        const auto* flag = result.find<int64_t>("vetoed");
        return flag != nullptr ? *flag : -1;
    }
    int64_t pass(FrameResult result) {
        admit(result.frame_id);
        return judge(std::move(result));
    }

    VetoSettings settings;
    Clock::time_point now = Clock::now();
    Ids kept;
    Ids dropped;
    Veto veto;
};

TEST_CASE("the veto drops only what is known to be blank") {
    Gate gate{VetoMode::drop};
    CHECK(gate.pass(blank(0)) == 1);
    CHECK(gate.pass(judged(1, int64_t{1})) == 0);
    CHECK(gate.pass(judged(2, int64_t{0}, int64_t{1})) == 0);
    CHECK(gate.pass(judged(3, {})) == 0);
    CHECK(gate.pass(judged(4, int64_t{0}, {})) == 0);
    CHECK(gate.pass({5, Outcome::skipped}) == -1);
    CHECK(gate.pass({6, Outcome::failed}) == -1);
    CHECK(gate.pass({7, Outcome::corrupt}) == -1);
    CHECK(gate.dropped == Ids{0});
    CHECK(gate.kept == Ids{1, 2, 3, 4, 5, 6, 7});
    CHECK(gate.veto.report().value().unjudged == 5);
}

TEST_CASE("a frame whose result is late is kept, once, and is not flagged") {
    Gate gate{VetoMode::drop};
    gate.admit(0);
    gate.veto.tick(gate.now + milliseconds{999});
    CHECK(gate.kept.empty());
    gate.veto.tick(gate.now + milliseconds{1001});
    CHECK(gate.kept == Ids{0});
    CHECK(gate.judge(blank(0)) == 0);
    CHECK(gate.kept == Ids{0});
    CHECK(gate.dropped.empty());
}

TEST_CASE("a series that closes waits for the veto no longer than its frames do") {
    Gate gate{VetoMode::drop};
    gate.settings.wait_s = 0.05;
    gate.admit(0);
    gate.veto.wait_until_none_is_held();
    CHECK(gate.kept == Ids{0});
}

TEST_CASE("a frame from a file waits for its result however long that takes") {
    Gate gate{VetoMode::drop, false, Veto::Patience::endless};
    gate.admit(0);
    gate.now += std::chrono::hours{10};
    CHECK(gate.judge(blank(0)) == 1);
    CHECK(gate.dropped == Ids{0});
}

TEST_CASE("no frame waits if the veto is off or only marks, or if the series rotates") {
    const auto [mode, rotation, flag] = GENERATE(table<VetoMode, bool, int64_t>(
        {{VetoMode::off, false, -1}, {VetoMode::mark, false, 1}, {VetoMode::drop, true, -1}}));
    Gate gate{mode, rotation};
    gate.admit(0);
    CHECK(gate.kept == Ids{0});
    CHECK(gate.judge(blank(0)) == flag);
    CHECK(gate.kept == Ids{0});
    CHECK(gate.dropped.empty());
}

TEST_CASE("the set share of blanks is kept, in each phase of a pump that fires on every other frame") {
    Gate gate{VetoMode::drop};
    gate.settings.blank_share = GENERATE(0.0, 0.01, 0.5, 1.0);
    for (uint64_t id = 0; id < 10'000; ++id) gate.pass(blank(id));
    const auto odd = std::ranges::count_if(gate.kept, [](uint64_t id) { return id % 2 == 1; });
    CHECK(gate.kept.size() == Approx(10'000 * gate.settings.blank_share).margin(3));
    CHECK(odd == Approx(5'000 * gate.settings.blank_share).margin(3));
    CHECK(gate.veto.report().value().blanks_kept == gate.kept.size());
    CHECK(gate.veto.report().value().dropped == 10'000 - gate.kept.size());
}

TEST_CASE("rates count only frames that were judged, and recent ones forget the start") {
    CrystalStatistics statistics{false};
    CHECK_FALSE(statistics.report());
    for (uint64_t id = 0; id < 1000; ++id) statistics.add(judged(id, int64_t{1}, int64_t{id % 4 == 0}));
    for (uint64_t id = 1000; id < 2000; ++id) statistics.add(blank(id));
    statistics.add(judged(2000, {}, {}));
    const Json report = to_json(statistics.report().value());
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
    CHECK_FALSE(statistics.report().value().indexed.rate());
    FrameResult second = judged(0, int64_t{1}, int64_t{1});
    second.crystals.emplace_back();
    statistics.add_again(second);
    CHECK(statistics.report().value().indexed.rate() == 1);
    CHECK(statistics.report().value().hits.of == 1);
}

TEST_CASE("a cell histogram keeps every crystal within a bounded number of bins") {
    CrystalStatistics statistics{false};
    for (int i = 0; i <= 1000; ++i) {
        FrameResult result = blank(0);
        result.crystals = {{Lattice::of({{50 + 0.1 * i, 60.02, 70}, {90, 90, 90}})}};
        statistics.add(result);
    }
    const auto cell = statistics.report().value().cell;
    CHECK(cell[0].mean == Approx(100));
    CHECK(cell[0].deviation == Approx(0.1 * std::sqrt(1001 * 1002 / 12.0)));
    CHECK(cell[0].counts.size() <= 100);
    CHECK(std::accumulate(cell[0].counts.begin(), cell[0].counts.end(), uint64_t{0}) == 1001);
    CHECK(cell[1].counts == Ids{1001});
    CHECK(cell[1].centers.at(0) == Approx(60.025));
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
    const auto shells = statistics.report().value().shells;
    REQUIRE(shells.size() == 2);
    CHECK(shells[0].d_max_A.value() == Approx(1 / 0.3));
    CHECK(shells[0].d_min_A == Approx(1 / 0.35));
    CHECK(shells[0].reflections == 2);
    CHECK(shells[0].mean_i_over_sigma == 4);
    CHECK(shells[1].mean_i_over_sigma == 1);
}

TEST_CASE("a sweep is reported with its lattice and refined geometry, or with why it has none") {
    SweepModel model{.crystal = {Lattice::of({{79, 79, 38}, {90, 90, 90}}), {'t', 'P', 'c'}}};
    model.crystal.share = 0.9;
    model.crystal.residual_px = 0.25;
    model.geometry.pixel_x_m = model.geometry.pixel_y_m = 1e-4;
    model.geometry.corner_m = {0.01, 0.02, 0.15};
    const auto lines = cli::describe_findings(to_json(SeriesReport{.sweep = SweepReport{model}}));
    REQUIRE(lines.size() == 2);
    CHECK(lines[0].starts_with("lattice tP 79.00 79.00 38.00 90.00 90.00 90.00: 90.0% of the spots, residual 0.25 "));
    CHECK(lines[1] == "refined beam centre 100.00, 200.00; distance 150.00 mm");

    const Json without = to_json(SeriesReport{.sweep = SweepReport{.absent = "too few spots"}});
    CHECK(without["sweep"]["distance_mm"].is_null());
    CHECK(cli::describe_findings(without) == std::vector<std::string>{"no lattice: too few spots"});
}

}  // namespace
}  // namespace beambroker::test
