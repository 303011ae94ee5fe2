#include "broker/sequencer/merger.hpp"

#include <map>
#include <random>

#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using namespace std::chrono_literals;

constexpr auto merger_grace = 1s;

SeriesKey key_of(uint64_t id) {
    return {id, "unique " + std::to_string(id)};
}

Message start_of(const SeriesKey& key) {
    return SeriesHeader{.key = key};
}

Message frame_of(const SeriesKey& key, uint64_t id) {
    return Frame{.series = key, .id = id};
}

/// Deals the messages in turn, and has each rank deliver its share in order, at a pace of its own.
template <class Merger>
void deliver(Merger& merger, std::vector<Message> stream, size_t ranks, unsigned seed) {
    std::mt19937 random{seed};
    std::vector<std::deque<Message>> shares(ranks);
    for (size_t i = 0; i < stream.size(); ++i) shares[i % ranks].push_back(std::move(stream[i]));
    Clock::time_point now = Clock::now();
    for (size_t left = stream.size(); left > 0;) {
        // One rank bursts ahead, for longer than the grace time, while the others are held up.
        const size_t rank = random() % ranks;
        Flows flows(ranks);
        for (size_t other = 0; other < ranks; ++other)
            flows[other] = shares[other].empty() ? Flow::free : Flow::held_up;
        for (size_t burst = random() % 40; burst > 0 && !shares[rank].empty(); --burst, --left) {
            merger.add(rank, {std::move(shares[rank].front()), {}, now});
            shares[rank].pop_front();
            merger.tick(now += 100ms, flows);
        }
    }
    for (int ticks = 0; ticks < 1000; ++ticks) merger.tick(now += 100ms, Flows(ranks));
}

/// A tracker that has one series open at a time, and closes it with its last frame.
struct Strict {
    explicit Strict(size_t ranks, uint64_t frames_each)
        : frames{frames_each},
          merger{
              ranks,
              merger_grace,
              {[this](const Received& received) { take(received.read); },
               [this](const Received& received) { given_up += std::holds_alternative<Frame>(received.read) ? 1 : 0; },
               [this](const SeriesKey& key) { return open == key; }, [this] { return open.has_value(); }}} {}

    void take(const Message& read) {
        if (const auto* header = std::get_if<SeriesHeader>(&read)) {
            open = header->key;
            series.emplace_back(header->key.id, 0);
        } else if (const auto* frame = std::get_if<Frame>(&read)) {
            REQUIRE(open == frame->series);
            if (++series.back().second == frames) open.reset();
        }
    }

    uint64_t frames;
    std::optional<SeriesKey> open;
    std::vector<std::pair<uint64_t, uint64_t>> series;  ///< id and frames
    size_t given_up = 0;
    SeriesMerger merger;
};

TEST_CASE("series leave the merger whole and in order, however far ranks drift apart") {
    const size_t ranks = GENERATE(2U, 3U, 7U);
    const uint64_t frames = GENERATE(1U, 5U, 20U);
    const uint64_t id_step = GENERATE(1U, 10U);
    for (unsigned seed = 0; seed < 10; ++seed) {
        CAPTURE(ranks, frames, id_step, seed);
        std::vector<Message> stream;
        decltype(Strict::series) sent;
        for (uint64_t id = 2; id < 40 * id_step; id += id_step) {
            const uint64_t lost = id % 7 == 0 ? 1 : 0;
            stream.push_back(start_of(key_of(id)));
            for (uint64_t frame = lost; frame < frames; ++frame) stream.push_back(frame_of(key_of(id), frame));
            stream.emplace_back(End{key_of(id)});
            sent.emplace_back(id, frames - lost);
        }
        // The very first start has no number before it to go by.
        Strict tracker{ranks, frames};
        tracker.merger.add(0, {start_of(key_of(1)), {}, Clock::now()});
        tracker.open.reset();
        tracker.series.clear();
        deliver(tracker.merger, std::move(stream), ranks, seed);
        CHECK(tracker.series == sent);
        CHECK(tracker.given_up == 0);
    }
}

TEST_CASE("frames without a start are given up after the grace time, and hold up no series") {
    Strict tracker{2, 1};
    const Clock::time_point began = Clock::now();
    tracker.merger.add(0, {frame_of(key_of(4), 9), {}, began});
    tracker.merger.add(0, {start_of(key_of(5)), {}, began});
    tracker.merger.add(1, {frame_of(key_of(5), 0), {}, began});
    // Rank 0 may be full of them, which must not keep them there.
    tracker.merger.tick(began + merger_grace / 2, {Flow::held_up, Flow::free});
    CHECK((tracker.given_up == 0 && tracker.series.empty()));
    tracker.merger.tick(began + merger_grace, {Flow::held_up, Flow::free});
    CHECK(tracker.given_up == 1);
    CHECK(tracker.series == decltype(Strict::series){{5, 1}});
}

TEST_CASE("feeds that are full of a series without a start give it up together, and keep none of its later frames") {
    Strict tracker{3, 1};
    const Clock::time_point began = Clock::now();
    for (uint64_t id = 30; id < 39; ++id) tracker.merger.add(id % 3, {frame_of(key_of(4), id), {}, began + id * 1ms});
    tracker.merger.tick(began + merger_grace + 30ms, Flows(3, Flow::held_up));
    CHECK(tracker.given_up == 9);
    tracker.merger.add(0, {frame_of(key_of(4), 39), {}, began + 2 * merger_grace});
    CHECK(tracker.given_up == 10);
}

TEST_CASE("a flush leaves nothing in the merger, even starts that wait for each other") {
    Strict tracker{3, 1};
    const Clock::time_point now = Clock::now();
    tracker.merger.add(0, {frame_of(key_of(2), 0), {}, now});
    tracker.merger.add(0, {start_of(key_of(1)), {}, now});
    tracker.merger.add(1, {frame_of(key_of(1), 0), {}, now});
    tracker.merger.add(1, {start_of(key_of(2)), {}, now});
    tracker.merger.add(2, {frame_of(key_of(3), 0), {}, now});
    tracker.merger.flush();
    std::ranges::sort(tracker.series);
    CHECK(tracker.series == decltype(Strict::series){{1, 1}, {2, 1}});
    CHECK(tracker.given_up == 1);
}

TEST_CASE("a camera's frames leave the merger as they were sent, though its numbers begin again and some are lost") {
    const size_t ranks = GENERATE(2U, 3U, 7U);
    const uint64_t first = GENERATE(0U, 1U);
    for (unsigned seed = 0; seed < 10; ++seed) {
        CAPTURE(ranks, first, seed);
        std::vector<Message> stream;
        std::vector<std::string> sent;
        for (uint64_t number = 0; number < 200; ++number) {
            if (number % 37 == 5) continue;
            sent.push_back(std::to_string(number));
            stream.emplace_back(CameraFrame{{.id = first + number % 20, .user_data_json = sent.back()}});
        }
        std::vector<std::string> taken;
        CameraMerger merger{ranks, merger_grace,
                            [&](const Received& received) {
                                taken.push_back(std::get<CameraFrame>(received.read).frame.user_data_json);
                            },
                            [] { return true; }};
        deliver(merger, std::move(stream), ranks, seed);
        CHECK(taken == sent);
    }
}

TEST_CASE("a camera that loses many frames, beside a rank that gets none, is delayed by one grace time in all") {
    size_t taken = 0;
    CameraMerger merger{2, merger_grace, [&](const Received&) { ++taken; }, [] { return true; }};
    Clock::time_point now = Clock::now();
    size_t sent = 0;
    for (uint64_t id = 0; id < 300; ++id, merger.tick(now += 10ms, Flows(2))) {
        if (id % 3 == 2) continue;
        merger.add(0, {CameraFrame{{.id = id}}, {}, now});
        ++sent;
    }
    merger.tick(now + merger_grace, Flows(2));
    CHECK(taken == sent);
}

TEST_CASE("nothing waits for a rank that is lost") {
    Strict tracker{2, 9};
    const Clock::time_point now = Clock::now();
    for (uint64_t id = 1; id <= 20; ++id) {
        if (id % 2 == 1) tracker.merger.add(0, {start_of(key_of(id)), {}, now});
        tracker.merger.add(0, {frame_of(key_of(id), 0), {}, now});
    }
    tracker.merger.tick(now + 10s, {Flow::free, Flow::held_up});
    CHECK(tracker.series.size() == 1);
    for (auto later = 100ms; later <= 4s; later += 100ms)
        tracker.merger.tick(now + 10s + later, {Flow::free, Flow::lost});
    CHECK((tracker.series.size() == 10 && tracker.given_up == 10));
}

}  // namespace
}  // namespace beambroker::test
