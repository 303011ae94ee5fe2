#include "broker/ranks/confluence.hpp"

#include <algorithm>

namespace beambroker::ranks {
namespace {

constexpr double lagging_after_s = 0.25;

}  // namespace

Confluence::Confluence(Leader& leader, Broker& broker)
    : leader_{leader},
      broker_{broker},
      series_{leader.parts().ranks(),
              from_seconds(broker.settings()->input.end_grace_s),
              {std::bind_front(&Confluence::hand_on, this),
               [this](Received received) {
                   hand_on(std::move(received));
                   broker_.give_up_early_frames();
               },
               std::bind_front(&Broker::expects, &broker), std::bind_front(&Broker::has_open_series, &broker)}},
      camera_{leader.parts().ranks(), from_seconds(broker.settings()->input.end_grace_s),
              std::bind_front(&Confluence::hand_on, this)},
      listening_{
          leader.listen({std::bind_front(&Confluence::add, this), std::bind_front(&Broker::add_stray, &broker)})} {}

Confluence::~Confluence() {
    listening_.reset();
    flush();
}

void Confluence::add(size_t rank, Message read, const RawMessage& message) {
    const bool from_camera = CameraMerger::takes(read);
    const std::lock_guard lock{mutex_};
    Received received{std::move(read), message, Clock::now()};
    from_camera ? camera_.add(rank, std::move(received)) : series_.add(rank, std::move(received));
}

void Confluence::hand_on(Received received) try {
    broker_.take(std::move(received.read), received.message);
} catch (const std::exception& error) {
    broker_.problems().warn("ingest", error.what());
}

Confluence::Flow Confluence::tick(bool own_input_stalled, bool stopping) {
    Flow flow{.stalled = own_input_stalled};
    HeldUp held_up{own_input_stalled};
    bool one_is_lost = false;
    for (const Line& line : leader_.lines()) {
        const bool lost = line.silent_s > patience_s(stopping);
        const bool lagging = line.silent_s > lagging_after_s;
        flow = {flow.stalled || line.state.input_stalled, flow.lagging || lagging};
        held_up.push_back(!lost && (lagging || line.state.input_stalled));
        one_is_lost = one_is_lost || lost;
    }
    if (one_is_lost && stopping) flush();
    const std::lock_guard lock{mutex_};
    series_.tick(Clock::now(), held_up);
    camera_.tick(Clock::now(), held_up);
    flow.lagging = flow.lagging || !camera_.empty();
    return flow;
}

void Confluence::flush() {
    const std::lock_guard lock{mutex_};
    series_.flush();
    camera_.flush();
}

}  // namespace beambroker::ranks
