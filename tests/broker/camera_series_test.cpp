#include "broker/sequencer/camera_series.hpp"

#include <map>

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<uint64_t>;
using Rows = std::map<uint64_t, uint64_t>;  // the camera's number, by the frame's id

struct Sink final : SeriesSink {
    Rows rows;
    size_t refused = 0;
    std::optional<Tally> closed;

    void accept(const FramePtr& frame) override { rows[frame->id] = std::stoull(frame->user_data_json); }
    void refuse(const Frame& /*frame*/, Refusal /*refusal*/, const std::string& /*reason*/) override { ++refused; }
    void close(Tally tally) override { closed = std::move(tally); }
};

struct CameraScene {
    explicit CameraScene(FirstFrame rule = {})
        : cameras{{.first_frame = rule, .end_grace_s = 1}, tracker, [this] { return prepared; }, stray} {}

    void prepare(std::optional<uint64_t> frames, std::optional<uint64_t> first = {}) {
        prepared = std::make_shared<Preparation>(Preparation{.frames = frames, .first_frame = first, .accepted = now});
    }
    CameraFrame frame(uint64_t number) const {
        CameraFrame made{picture.frame(number)};
        made.frame.user_data_json = std::to_string(number);
        made.counts_from_zero = counts_from_zero;
        return made;
    }
    void send(const Numbers& numbers) {
        for (const uint64_t number : numbers) cameras.add(frame(number), now);
    }
    /// From `first` up to but without `end`.
    void count(uint64_t first, uint64_t end) {
        for (uint64_t number = first; number < end; ++number) send({number});
    }
    void header(uint64_t message) { cameras.start({{.channels = {{}}}, message}, now); }
    void image(uint64_t message, uint64_t number) { cameras.add({frame(number).frame, message, true, true}, now); }
    void pass(Clock::duration time) {
        cameras.tick(now += time, false);
        tracker.tick(now);
    }
    std::shared_ptr<SeriesSink> open(HeaderPtr& header) {
        SeriesHeader agreed = *header;
        if (prepared) std::exchange(prepared, nullptr)->apply(agreed);
        header = std::make_shared<const SeriesHeader>(agreed);
        return series.emplace_back(std::make_shared<Sink>());
    }

    Picture picture{4, 3, PixelType::uint16, 5};
    bool counts_from_zero = false;
    PreparationPtr prepared;
    std::vector<std::shared_ptr<Sink>> series;
    Numbers strays;
    Clock::time_point now;
    SeriesTracker::Stray stray = [this](const Frame& lost, const std::string&) { strays.push_back(lost.id); };
    SeriesTracker tracker{1s, [this](HeaderPtr& header) { return open(header); }, stray, {}};
    CameraSeries cameras;
};

Rows rows_from(uint64_t first, uint64_t count, uint64_t lost_at_start = 0) {
    Rows rows;
    for (uint64_t id = lost_at_start; id < count; ++id) rows[id] = first + id;
    return rows;
}

TEST_CASE("a camera's first frames may overtake each other") {
    CameraScene scene;
    scene.prepare(5);
    scene.send({101, 100, 103});
    scene.pass(300ms);
    scene.send({102, 102, 104});
    CHECK(scene.series.at(0)->rows == Rows{{0, 100}, {1, 101}, {2, 102}, {3, 103}, {4, 104}});
    CHECK(scene.series[0]->refused == 1);
    CHECK(scene.series[0]->closed.value().remarks.empty());
}

TEST_CASE("a camera's series that falls short says so if its beginning was a guess") {
    CameraScene scene;
    scene.prepare(3);
    scene.send({101, 102});
    scene.pass(300ms);
    scene.pass(2s);
    scene.prepare(2);
    scene.send({103, 104});
    scene.pass(2s);
    CHECK(scene.series.at(0)->rows == Rows{{0, 101}, {1, 102}});
    CHECK(scene.series[0]->closed.value().remarks.size() == 1);
    CHECK(scene.series.at(1)->rows == Rows{{0, 103}, {1, 104}});
}

TEST_CASE("a camera that counts on fills one prepared series after another, whatever is lost or late between them") {
    CameraScene scene;
    scene.prepare(4, 50);
    scene.send({49, 50, 51});
    scene.prepare(3);
    scene.send({55, 56});
    scene.pass(300ms);
    scene.send({52});
    CHECK(scene.series.at(0)->rows == Rows{{0, 50}, {1, 51}, {2, 52}});
    CHECK(scene.series.at(1)->rows == Rows{{1, 55}, {2, 56}});
    CHECK(scene.strays == Numbers{49});
}

TEST_CASE("a camera that counts again never fills the gaps of its last series") {
    const bool is_prepared = GENERATE(true, false);
    CameraScene scene;
    scene.prepare(6);
    scene.send({0, 1, 2});
    if (is_prepared) scene.prepare(4);
    scene.send({0, 1, 2, 3});
    scene.pass(2s);
    CHECK(scene.series.at(0)->rows.size() == 3);
    CHECK(scene.series[0]->closed);
    if (is_prepared) CHECK(scene.series.at(1)->rows.size() == 4);
    CHECK(scene.series[0]->refused + scene.strays.size() == (is_prepared ? 0 : 4));
}

TEST_CASE("a camera that counts again fills no gap, wherever it begins and however slow it is") {
    const bool is_prepared = GENERATE(true, false);
    const uint64_t lost_before = GENERATE(0U, 1U, 12U);
    const uint64_t lost_now = GENERATE(0U, 1U, 20U);
    const auto pause = GENERATE(0ms, 3000ms);
    CAPTURE(is_prepared, lost_before, lost_now, pause.count());
    CameraScene scene;
    scene.counts_from_zero = true;
    scene.prepare(100, 0);
    scene.count(lost_before, 22);
    scene.count(23, 50);
    const Rows before = scene.series.at(0)->rows;
    if (is_prepared) scene.prepare(100);
    for (uint64_t number = lost_now; number < 100; ++number) {
        scene.send({number});
        scene.pass(pause);
    }
    scene.pass(300ms);
    scene.pass(2s);
    CHECK(scene.series[0]->rows == before);
    CHECK(scene.series[0]->closed);
    if (is_prepared) CHECK(scene.series.at(1)->rows == rows_from(0, 100, lost_now));
    CHECK(scene.strays.size() == (is_prepared ? 0 : 100 - lost_now));
}

TEST_CASE("stray frames cost a camera's series nothing, and do not begin the next") {
    const uint64_t first = GENERATE(0U, 5000U);
    const bool is_prepared = GENERATE(true, false);
    const auto pause = GENERATE(0ms, 3000ms);
    const auto ids = GENERATE(Numbers{0}, Numbers{2}, Numbers{30}, Numbers{48, 49}, Numbers{30, 31, 32}, Numbers{100},
                              Numbers{99999}, Numbers{99999, 100000}, Numbers{uint64_t{0} - 20});
    CAPTURE(first, is_prepared, pause.count(), ids);
    CameraScene scene;
    scene.prepare(100, first);
    scene.count(first, first + 50);
    if (is_prepared) scene.prepare(10);
    for (const uint64_t id : ids) scene.send({first + id});
    scene.pass(pause);
    scene.count(first + 50, first + 60);
    scene.pass(3s);
    scene.count(first + 60, first + 100);
    CHECK(scene.series.at(0)->rows == rows_from(first, 100));
    CHECK(scene.series[0]->refused + scene.strays.size() == ids.size());
    CHECK(scene.series.size() == 1);
    if (!is_prepared) return;
    scene.count(first + 100, first + 110);
    CHECK(scene.series.at(1)->rows == rows_from(first + 100, 10));
}

TEST_CASE("a camera's frame fills its gap however late it is") {
    const uint64_t late = GENERATE(2U, 30U);
    const uint64_t after = GENERATE(50U, 100U);
    CAPTURE(late, after);
    CameraScene scene;
    scene.prepare(100);
    scene.count(0, late);
    scene.count(late + 1, after);
    scene.prepare(10);
    scene.send({late});
    scene.count(after, 100);
    scene.pass(300ms);
    scene.count(0, 10);
    CHECK(scene.series.at(0)->rows == rows_from(0, 100));
    CHECK(scene.series.at(1)->rows == rows_from(0, 10));
}

TEST_CASE("a series that seemed over goes on if its next frame comes") {
    const auto [from, to] = GENERATE(std::pair{0U, 2U}, std::pair{100U, 102U}, std::pair{900U, 920U});
    CameraScene scene;
    scene.prepare(100);
    scene.count(0, 50);
    scene.count(from, to);
    scene.send({50});
    scene.pass(3s);
    scene.count(51, 100);
    CHECK(scene.series.at(0)->rows == rows_from(0, 100));
    CHECK(scene.strays.size() == to - from);
}

TEST_CASE("a frame in doubt is placed without another if it is all of the next series, or the daemon stops") {
    CameraScene scene;
    scene.prepare(100);
    scene.count(0, 50);
    scene.send({7000});
    scene.cameras.flush(scene.now);
    CHECK(scene.strays == Numbers{7000});
    scene.prepare(1);
    scene.send({0});
    scene.pass(300ms);
    CHECK(scene.series.at(1)->rows == Rows{{0, 0}});
}

TEST_CASE("a form that counts from 0 keeps its ids however many frames are lost at the start") {
    CameraScene scene;
    scene.counts_from_zero = true;
    for (const uint64_t lost : {9U, 60U}) {
        scene.prepare(100);
        scene.count(lost, 100);
        scene.pass(300ms);
        scene.pass(2s);
        CHECK(scene.series.back()->rows == rows_from(0, 100, lost));
    }
}

TEST_CASE("a camera that was seen to count on is not taken to have lost its first frames") {
    CameraScene scene;
    scene.counts_from_zero = true;
    scene.send({20});
    scene.prepare(100);
    scene.send({40});
    scene.pass(300ms);
    CHECK(scene.series.at(0)->rows == Rows{{0, 40}});
}

TEST_CASE("if a camera counts on unseen, no frame is lost and each series with shifted ids says so") {
    CameraScene scene;
    scene.counts_from_zero = true;
    scene.prepare(100);
    scene.send({40});
    scene.pass(300ms);
    scene.prepare(20);
    scene.count(41, 140);
    scene.pass(2s);
    CHECK(scene.series.at(0)->rows.size() + scene.series.at(1)->rows.size() + scene.strays.size() == 100);
    CHECK(scene.series[0]->closed.value().remarks.at(0).find("every id is 40 too high") != std::string::npos);
    CHECK(scene.series[1]->closed.value().remarks.at(0).find("too high as well") != std::string::npos);
}

TEST_CASE("a camera's first frame waits only until a second bears out its size, or for a moment") {
    const bool is_slow = GENERATE(true, false);
    CameraScene scene;
    scene.prepare(5);
    scene.send({0});
    is_slow ? scene.pass(SeriesTracker::size_wait) : scene.send({1});
    CHECK(scene.series.at(0)->rows == rows_from(0, is_slow ? 1 : 2));
}

TEST_CASE("a copy of a series' last frame does not begin the next") {
    CameraScene scene;
    scene.prepare(2);
    scene.send({70, 71});
    scene.prepare(1);
    scene.send({71, 72});
    CHECK(scene.strays == Numbers{71});
    CHECK(scene.series.at(1)->rows == Rows{{0, 72}});
}

TEST_CASE("the setting says whether a first number of 1 means a lost frame") {
    const auto [rule, id] = GENERATE(std::pair{FirstFrame{}, 1U}, std::pair{FirstFrame{FirstFrame::Rule::received}, 0U},
                                     std::pair{FirstFrame{FirstFrame::Rule::given, 1}, 0U});
    CameraScene scene{rule};
    scene.counts_from_zero = true;
    scene.prepare(3);
    scene.send({1});
    scene.pass(300ms);
    CHECK(scene.series.at(0)->rows == Rows{{id, 1}});
}

TEST_CASE("numbered messages find their series ahead of its header and after the next one's") {
    CameraScene scene;
    scene.image(11, 0);
    scene.header(10);
    scene.header(14);
    scene.image(15, 0);
    scene.cameras.end({13}, scene.now);
    scene.image(12, 1);
    CHECK(scene.series.at(0)->rows == Rows{{0, 0}, {1, 1}});
    CHECK(scene.series[0]->closed.value().count == 2U);
    CHECK(scene.series.at(1)->rows == Rows{{0, 0}});
}

TEST_CASE("frames whose header is lost are not put in the series before") {
    CameraScene scene;
    scene.header(0);
    scene.image(1, 0);
    scene.image(2, 1);
    for (uint64_t number = 0; number < 3; ++number) scene.image(5 + number, number);
    scene.pass(2s);
    CHECK(scene.series.at(0)->rows.size() == 2);
    CHECK(scene.strays == Numbers{0, 1, 2});
}

}  // namespace
}  // namespace beambroker::test
