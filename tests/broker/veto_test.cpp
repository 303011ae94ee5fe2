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
    explicit Gate(VetoMode mode, bool rotation = false, bool live = true)
        : settings{.mode = mode, .blank_share = 0, .wait_s = 1},
          veto{rotation,
               live,
               {[this](const FramePtr& frame) { kept.push_back(frame->id); },
                [this](const FramePtr& frame) { dropped.push_back(frame->id); }}} {}

    void admit(uint64_t id) { veto.admit(std::make_shared<const Frame>(Frame{.id = id}), true, settings, now); }
    /// The frame's flag, or -1 if it has none.
    int64_t judge(FrameResult result) {
        if (const std::optional<Column> column = veto.column(settings); column && result.layout) {
            ResultLayout extended = *result.layout;
            extended.add(*column);
            result.layout = std::make_shared<const ResultLayout>(std::move(extended));
            result.values.emplace_back();
        }
        veto.judge(result, settings, now);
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
    Gate gate{VetoMode::drop, false, false};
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

}  // namespace
}  // namespace beambroker::test
