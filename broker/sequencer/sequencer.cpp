#include "broker/sequencer/sequencer.hpp"

#include <numeric>
#include <thread>

#include "core/problems.hpp"
#include "core/spinning.hpp"

namespace beambroker {
namespace {

constexpr double lagging_after_s = 0.25;
/// What is in transit from a rank that is not held up takes less.
constexpr std::chrono::milliseconds longest_transit{100};

std::vector<size_t> first_feeds(const std::vector<size_t>& connections) {
    std::vector<size_t> firsts{0};
    std::partial_sum(connections.begin(), connections.end(), std::back_inserter(firsts));
    return firsts;
}

}  // namespace

Sequencer::Sequencer(SeriesIntake& series, const std::vector<size_t>& connections, const InputSettings& own)
    : sink_{series},
      grace_{from_seconds(own.end_grace_s)},
      has_several_endpoints_{own.endpoints.size() > 1},
      first_feeds_{first_feeds(connections)},
      series_{
          first_feeds_.back(),
          grace_,
          {std::bind_front(&Sequencer::hand_on, this),
           [this](Received received) {
               hand_on(std::move(received));
               sink_.give_up_early_frames();
           },
           std::bind_front(&SeriesIntake::expects, &series), std::bind_front(&SeriesIntake::has_open_series, &series)}},
      camera_{first_feeds_.back(), grace_, std::bind_front(&Sequencer::hand_on, this),
              std::bind_front(&SeriesIntake::has_open_series, &series)} {
    spin_before_sleeping(mutex_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a variant without a value would throw, and a message has one
Sequencer::~Sequencer() {
    flush();
}

void Sequencer::add(size_t rank, size_t connection, Message read, const RawMessage& message) {
    if (feeds() == 1) return sink_.take(std::move(read), message, connection);
    const bool from_camera = CameraMerger::takes(read);
    const size_t feed = first_feeds_.at(rank) + connection;
    const std::lock_guard lock{mutex_};
    Received received{std::move(read), message, Clock::now()};
    from_camera ? camera_.add(feed, std::move(received)) : series_.add(feed, std::move(received));
}

void Sequencer::hand_on(Received received) try {
    sink_.take(std::move(received.read), received.message, 0);
} catch (const std::exception& error) {
    sink_.problems().warn("ingest", error.what());
}

Sequencer::Input Sequencer::tick(const std::vector<RankInput>& ranks, bool stopping) {
    Input input;
    Flows flows;
    for (size_t index = 0; const RankInput& rank : ranks) {
        const bool lagging = rank.silent_s > lagging_after_s;
        input = {input.stalled || rank.stalled, input.lagging || lagging};
        const Flow flow = lagging || rank.stalled ? Flow::held_up : Flow::free;
        flows.resize(first_feeds_.at(++index), rank.lost ? Flow::lost : flow);
    }
    if (stopping && std::ranges::count(flows, Flow::lost) > 0) flush();
    const std::lock_guard lock{mutex_};
    held_up_ = std::ranges::count(flows, Flow::held_up) > 0;
    const Clock::time_point now = Clock::now();
    // Each endpoint may have a sender of its own, whose series must not wait for another's to end.
    if (is_one_process() && has_several_endpoints_ && !held_up_) series_.open_starts(now - grace_, now);
    series_.tick(now, flows);
    camera_.tick(now, flows);
    const Clock::duration camera_wait = now - camera_.waiting_since().value_or(now);
    input.lagging = input.lagging || camera_wait > std::min(from_seconds(lagging_after_s), grace_ / 4);
    return input;
}

void Sequencer::settle() {
    const Clock::time_point asked = Clock::now();
    std::unique_lock lock{mutex_};
    if (is_one_process()) series_.open_starts(asked, asked);
    while (!held_up_ && camera_.waiting_since().value_or(asked) < asked) {
        if (Clock::now() - asked >= longest_transit) return camera_.flush(asked);
        lock.unlock();
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
        lock.lock();
    }
}

void Sequencer::flush() {
    const std::lock_guard lock{mutex_};
    series_.flush();
    camera_.flush();
}

}  // namespace beambroker
