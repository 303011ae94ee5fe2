#pragma once

#include <shared_mutex>

#include "broker/cluster/remote_parts.hpp"
#include "broker/cluster/remote_workers.hpp"
#include "broker/executor/capacity.hpp"
#include "broker/series/broker.hpp"
#include "core/non_copyable.hpp"
#include "input/stream/message.hpp"

namespace beambroker::ranks {

/// Rank 0's side of a job. The one Broker is there, and takes the other ranks' frames as proxies; this carries its
/// decisions to those ranks, and their reports back. It must outlive that Broker. Any thread may call any member.
class Leader : NonCopyable {
public:
    /// Waits until every rank is ready to take frames, and throws with the reason if one cannot be.
    Leader(Network& network, const Settings& settings, Capacity capacity, const std::string& task);
    /// Dismisses the other ranks, and waits until they have left.
    ~Leader();

    /// Where what the other ranks receive is to go. Neither may wait.
    struct Listener {
        std::function<void(size_t rank, size_t connection, Message, const RawMessage&)> take;
        std::function<void(const RawMessage&, const std::string& reason)> stray;
    };
    /// It holds until the ticket is gone.
    PendingWork::Ticket listen(Listener listener);

    /// To be called many times a second.
    void tick(to_member::Pace pace);
    void have_read(size_t rank, uint64_t id) { send(network_, rank, to_member::Read{id}); }

    /// Of the ranks from 1 on.
    std::vector<RankStatus> statuses() const;
    const Problems& problems() const { return problems_; }
    bool any(bool State::* flag) const;
    bool all(bool State::* flag) const;

    const Identity& identity() const { return identities_.front(); }
    /// How the ranks were started, if that will make them slow.
    std::optional<std::string> advice() const;
    size_t ranks() const { return identities_.size(); }
    OtherRanks for_broker() { return {share_, &parts_, std::bind_front(&RemoteWorkers::together_with, &workers_)}; }

private:
    template <class Expected>
    Expected expect(size_t rank);
    void meet(const Settings& settings, Capacity capacity);
    void attend(size_t rank);
    void hear(size_t rank, State state);
    void hear(size_t rank, to_leader::Arrived report);
    void hear(size_t rank, const to_leader::Unreadable& report);
    void hear(size_t rank, to_leader::Forwarded report);
    RawMessage proxy_for(size_t rank, uint64_t ticket, size_t bytes);
    void pass_on(const RawMessage& message, const std::function<void(const Listener&)>& tell);

    Network& network_;
    const StreamProtocol protocol_;
    std::vector<Identity> identities_;
    HostShare share_;
    Problems problems_;
    RemoteParts parts_{network_};
    RemoteWorkers workers_{network_};

    std::shared_mutex listener_mutex_;
    std::optional<Listener> listener_;

    mutable std::mutex mutex_;
    std::map<size_t, RankStatus> statuses_;
    to_member::Pace pace_;
    std::atomic<bool> dismissed_ = false;
    std::vector<std::jthread> threads_;
};

}  // namespace beambroker::ranks
