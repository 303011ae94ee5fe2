#include "broker/cluster/frame_scheduler.hpp"

#include "broker/series/broker.hpp"

namespace beambroker::ranks {
namespace {

// A rank holds enough to outlast a slow frame at another rank and the time that requests take, and so little that all
// ranks end together.
constexpr double frames_per_worker = 4;
constexpr double seconds_of_work = 0.1;

}  // namespace

FrameScheduler::FrameScheduler(Leader& leader, Broker& broker, FrameSource& source)
    : leader_{leader}, broker_{broker}, source_{source}, end_{source.frame_count()} {
    loads_->loads.push_back({broker.analysis().status().state.workers});
    for (const RankStatus& status : leader.statuses()) loads_->loads.push_back({status.state.analysis.state.workers});
    listening_ = leader.listen(
        {[this](size_t, size_t, Message read, const RawMessage&) { take(std::get<Frame>(std::move(read))); }});
}

std::optional<size_t> FrameScheduler::next_rank() const {
    const double seconds = std::max(seconds_since(began_), seconds_of_work);
    std::optional<size_t> emptiest;
    double least_fill = 1;
    for (size_t rank = 0; rank < loads_->loads.size(); ++rank) {
        const RankLoad& load = loads_->loads[rank];
        const double room = frames_per_worker * static_cast<double>(load.workers) +
                            seconds_of_work * static_cast<double>(load.done) / seconds;
        const double fill = static_cast<double>(load.assigned - load.done) / room;
        if (fill >= least_fill) continue;
        least_fill = fill;
        emptiest = rank;
    }
    return emptiest;
}

bool FrameScheduler::schedule_for(std::chrono::milliseconds time) {
    const auto deadline = Clock::now() + time;
    std::unique_lock lock{loads_->mutex};
    while (given_ < end_ && Clock::now() < deadline) {
        const std::optional<size_t> rank = assigned_ < end_ ? next_rank() : std::nullopt;
        if (!rank) {
            loads_->changed.wait_until(lock, deadline);
            continue;
        }
        ++loads_->loads[*rank].assigned;
        const uint64_t id = assigned_++;
        if (*rank > 0) {
            leader_.have_read(*rank, id);
            continue;
        }
        reader_.post([this, id] {
            while (!broker_.wait_for_room(std::chrono::seconds{1})) continue;
            take(charge_for(source_.read_or_flag(id), broker_.budget()));
        });
    }
    return given_ < end_;
}

void FrameScheduler::stop() {
    end_ = assigned_;
}

void FrameScheduler::take(Frame frame) {
    const size_t rank = frame.message.proxy ? frame.message.proxy->rank : 0;
    const auto done = [shared = loads_, rank](const void*) {
        const std::lock_guard lock{shared->mutex};
        ++shared->loads[rank].done;
        shared->changed.notify_all();
    };
    // A part of no size, which goes when the frame's last holder lets go.
    frame.message.parts.push_back({{}, {this, done}});

    const std::lock_guard lock{order_mutex_};
    const uint64_t id = frame.id;
    early_.emplace(id, std::move(frame));
    for (; !early_.empty() && early_.begin()->first == given_; ++given_) {
        broker_.add_frame(std::move(early_.extract(early_.begin()).mapped()));
    }
}

}  // namespace beambroker::ranks
