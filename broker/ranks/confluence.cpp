#include "broker/ranks/confluence.hpp"

#include <algorithm>
#include <thread>

namespace beambroker::ranks {
namespace {

constexpr double lagging_after_s = 0.25;
/// What is in transit from a rank that is not held up takes less.
constexpr std::chrono::milliseconds longest_transit{100};

std::vector<size_t> first_feeds(const Leader& leader, const InputSettings& own) {
    std::vector<size_t> firsts{0, own.endpoints.size() * static_cast<size_t>(own.connections)};
    for (const Line& line : leader.lines()) firsts.push_back(firsts.back() + line.state.links.size());
    return firsts;
}

}  // namespace

Confluence::Confluence(Leader& leader, Broker& broker)
    : leader_{leader},
      broker_{broker},
      grace_{from_seconds(broker.settings()->input.end_grace_s)},
      first_feeds_{first_feeds(leader, broker.settings()->input)},
      series_{first_feeds_.back(),
              grace_,
              {std::bind_front(&Confluence::hand_on, this),
               [this](Received received) {
                   hand_on(std::move(received));
                   broker_.give_up_early_frames();
               },
               std::bind_front(&Broker::expects, &broker), std::bind_front(&Broker::has_open_series, &broker)}},
      camera_{first_feeds_.back(), grace_, std::bind_front(&Confluence::hand_on, this),
              std::bind_front(&Broker::has_open_series, &broker)},
      listening_{
          leader.listen({std::bind_front(&Confluence::add, this), std::bind_front(&Broker::add_stray, &broker)})} {}

// NOLINTNEXTLINE(bugprone-exception-escape): only a variant without a value would throw, and an order has one
Confluence::~Confluence() {
    listening_.reset();
    flush();
}

void Confluence::add(size_t rank, size_t connection, Message read, const RawMessage& message) {
    const bool from_camera = CameraMerger::takes(read);
    const size_t feed = first_feeds_.at(rank) + connection;
    const std::lock_guard lock{mutex_};
    Received received{std::move(read), message, Clock::now()};
    from_camera ? camera_.add(feed, std::move(received)) : series_.add(feed, std::move(received));
}

void Confluence::hand_on(Received received) try {
    broker_.take(std::move(received.read), received.message, 0);
} catch (const std::exception& error) {
    broker_.problems().warn("ingest", error.what());
}

Confluence::Input Confluence::tick(bool own_input_stalled, bool stopping) {
    Input input{.stalled = own_input_stalled};
    Flows flows(first_feeds_.at(1), own_input_stalled ? Flow::held_up : Flow::free);
    for (size_t rank = 1; const Line& line : leader_.lines()) {
        const bool lagging = line.silent_s > lagging_after_s;
        input = {input.stalled || line.state.input_stalled, input.lagging || lagging};
        const Flow flow = lagging || line.state.input_stalled ? Flow::held_up : Flow::free;
        flows.resize(first_feeds_.at(++rank), line.silent_s > patience_s(stopping) ? Flow::lost : flow);
    }
    if (stopping && std::ranges::count(flows, Flow::lost) > 0) flush();
    const std::lock_guard lock{mutex_};
    held_up_ = std::ranges::count(flows, Flow::held_up) > 0;
    const Clock::time_point now = Clock::now();
    series_.tick(now, flows);
    camera_.tick(now, flows);
    const Clock::duration camera_wait = now - camera_.waiting_since().value_or(now);
    input.lagging = input.lagging || camera_wait > std::min(from_seconds(lagging_after_s), grace_ / 4);
    return input;
}

void Confluence::settle() {
    const Clock::time_point asked = Clock::now();
    std::unique_lock lock{mutex_};
    while (!held_up_ && camera_.waiting_since().value_or(asked) < asked) {
        if (Clock::now() - asked >= longest_transit) return camera_.flush(asked);
        lock.unlock();
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
        lock.lock();
    }
}

void Confluence::flush() {
    const std::lock_guard lock{mutex_};
    series_.flush();
    camera_.flush();
}

}  // namespace beambroker::ranks
