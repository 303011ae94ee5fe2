#include "broker/series/tracker.hpp"

#include <algorithm>
#include <set>

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

using namespace std::chrono_literals;
using Ids = std::vector<uint64_t>;

struct RecordingSink final : SeriesSink {
    std::vector<FramePtr> frames;
    Ids accepted;
    std::vector<std::string> refusals;
    bool closed = false;

    void accept(const FramePtr& frame) override {
        REQUIRE_FALSE(closed);
        frames.push_back(frame);
        accepted.push_back(frame->id);
    }
    void refuse(const Frame& /*frame*/, Refusal /*refusal*/, const std::string& reason) override {
        refusals.push_back(reason);
    }
    void close(Tally /*tally*/) override { REQUIRE_FALSE(std::exchange(closed, true)); }
};

struct Scene {
    Picture picture{4, 3, PixelType::uint16, 5};
    std::vector<std::shared_ptr<RecordingSink>> series;
    Ids strays;
    Clock::time_point now;
    SeriesTracker tracker{1s,
                          [this](const HeaderPtr&) { return series.emplace_back(std::make_shared<RecordingSink>()); },
                          [this](const Frame& frame, const std::string&) { strays.push_back(frame.id); }};

    void start(const SeriesKey& key, uint64_t frames) {
        SeriesHeader header = picture.header();
        header.key = key;
        header.frame_count = frames;
        tracker.start(std::make_shared<const SeriesHeader>(header), now);
    }
    void add(const SeriesKey& key, Frame frame) {
        frame.series = key;
        tracker.add(std::move(frame), now);
    }
    void send(const SeriesKey& key, const Ids& ids) {
        for (const uint64_t id : ids) add(key, picture.frame(id));
    }
    void pass(Clock::duration time) { tracker.tick(now += time); }
};

SeriesKey first() {
    return {1, "a"};
}
SeriesKey second() {
    return {1, "b"};
}

TEST_CASE("a series closes on its count, whatever overtakes what") {
    Scene scene;
    scene.send(first(), {2});
    scene.start(first(), 5);
    scene.send(first(), {0, 1, 1, 3});
    scene.tracker.end(first(), scene.now);
    scene.pass(900ms);
    CHECK_FALSE(scene.series[0]->closed);
    scene.send(first(), {4});
    CHECK(scene.series[0]->closed);
    CHECK(scene.series[0]->accepted == Ids{2, 0, 1, 3, 4});
    CHECK(scene.series[0]->refusals == std::vector<std::string>{"it came twice"});
}

TEST_CASE("a series waits without limit for frames, and for the grace time after its end") {
    Scene scene;
    scene.start(first(), 5);
    scene.pass(10h);
    scene.tracker.end(first(), scene.now);
    scene.tracker.extend_grace(scene.now += 10s);
    scene.pass(900ms);
    CHECK_FALSE(scene.series[0]->closed);
    scene.pass(200ms);
    CHECK(scene.series[0]->closed);
}

TEST_CASE("an end that overtakes its start still ends the series") {
    Scene scene;
    scene.tracker.end(first(), scene.now);
    scene.start(first(), 5);
    scene.pass(1100ms);
    CHECK(scene.series[0]->closed);
}

TEST_CASE("a new start ends the old series, and a reused number does not mix them") {
    Scene scene;
    scene.start(first(), 10);
    scene.send(first(), {0, 1});
    scene.start(second(), 10);
    scene.send(second(), {0});
    scene.send(first(), {2});
    scene.pass(1100ms);
    scene.send(first(), {3});
    CHECK(scene.series[0]->closed);
    CHECK(scene.series[0]->accepted == Ids{0, 1, 2});
    CHECK_FALSE(scene.series[1]->closed);
    CHECK(scene.series[1]->accepted == Ids{0});
    CHECK(scene.strays == Ids{3});
}

TEST_CASE("a late frame is never given to the next series with the same key") {
    Scene scene;
    const SeriesKey no_unique_id{9, ""};
    scene.start(no_unique_id, 1);
    scene.send(no_unique_id, {0});
    scene.tracker.end(no_unique_id, scene.now);
    scene.send(no_unique_id, {0});
    scene.start(no_unique_id, 1);
    CHECK(scene.strays == Ids{0});
    CHECK(scene.series.at(1)->accepted.empty());
}

TEST_CASE("a repeated start does not split its series") {
    Scene scene;
    scene.start(first(), 2);
    scene.send(first(), {0});
    scene.start(first(), 2);
    scene.send(first(), {1});
    REQUIRE(scene.series.size() == 1);
    CHECK(scene.series[0]->accepted == Ids{0, 1});
}

TEST_CASE("an early frame waits for its start while the input is not being read") {
    Scene scene;
    scene.send(first(), {0});
    scene.tracker.extend_grace(scene.now += 10s);
    scene.pass(900ms);
    scene.start(first(), 2);
    CHECK(scene.series[0]->accepted == Ids{0});
}

TEST_CASE("frames whose start never comes are strays, not part of another series") {
    Scene scene;
    scene.send(first(), {7, 8});
    scene.start(second(), 10);
    scene.pass(1100ms);
    CHECK(scene.strays == Ids{7, 8});
    CHECK(scene.series[0]->accepted.empty());
}

TEST_CASE("a frame of another shape or type is refused, and one in another encoding is converted") {
    Scene scene;
    scene.start(first(), 5);
    scene.send(first(), {0, 5});
    scene.add(first(), Picture{3, 4, PixelType::uint16}.frame(1));
    scene.add(first(), Picture{4, 3, PixelType::uint32}.frame(2));
    scene.add(first(), scene.picture.frame(3, Encoding::raw));
    const RecordingSink& series = *scene.series[0];
    CHECK(series.refusals == std::vector<std::string>{"its id is not below 5",
                                                      "it has 3 x 4 pixels, but its series has 4 x 3",
                                                      "its pixels are uint32, but its series' are uint16"});
    REQUIRE(series.accepted == Ids{0, 3});
    CHECK(decode_chunk(series.frames[1]->images[0].chunk.view, {Encoding::bslz4, 2, 24}) == scene.picture.bytes());
}

TEST_CASE("under any order, loss and duplication every frame goes to exactly one place") {
    for (unsigned seed = 0; seed < 200; ++seed) {
        CAPTURE(seed);
        std::mt19937 random{seed};
        constexpr uint64_t start = 100;
        constexpr uint64_t end = 101;
        Ids messages{start, end};
        for (int i = 0; i < 25; ++i) messages.push_back(random() % 12);
        std::ranges::shuffle(messages, random);

        Scene scene;
        for (const uint64_t message : messages) {
            if (message == start) scene.start(first(), 10);
            if (message == end) scene.tracker.end(first(), scene.now);
            if (message < start) scene.send(first(), {message});
            scene.pass(random() % 8 == 0 ? 700ms : 1ms);
        }
        scene.tracker.close_all();
        const RecordingSink& series = *scene.series.at(0);
        REQUIRE(series.closed);
        REQUIRE(series.accepted.size() + series.refusals.size() + scene.strays.size() == 25);
        REQUIRE(std::set(series.accepted.begin(), series.accepted.end()).size() == series.accepted.size());
    }
}

}  // namespace
}  // namespace beambroker::test
