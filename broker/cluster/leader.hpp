#pragma once

#include <shared_mutex>

#include "broker/cluster/remote_parts.hpp"
#include "broker/executor/capacity.hpp"

namespace beambroker::ranks {

/// Rank 0's side of a job. The one Broker is there, and takes the other ranks' frames as proxies; this carries its
/// decisions to those ranks, and their reports back. It must outlive that Broker. Any thread may call any member.
class Leader final : public Peers {
public:
    /// Waits until every rank is ready to take frames, and throws with the reason if one cannot be.
    Leader(Network& network, const Settings& settings, Capacity capacity, const std::string& task);
    /// Dismisses the other ranks, and waits until they have left.
    ~Leader() override;

    OtherRanks for_broker() override;
    PendingWork::Ticket listen(const Listener& listener) override;
    void tick(Pace pace) override;
    std::vector<RankStatus> statuses() const override;
    Problems::Summary problems() const override { return problems_.summary(); }

    void have_read(size_t rank, uint64_t id) { send(network_, rank, to_member::Read{id}); }
    /// How the ranks were started, if that will make them slow.
    std::optional<std::string> advice() const;

private:
    template <class Expected>
    Expected expect(size_t rank);
    void meet(const Settings& settings, Capacity capacity);
    void attend(size_t rank);
    void hear(size_t rank, State state);
    void hear(size_t rank, to_leader::Arrived report);
    void hear(size_t rank, const to_leader::Unreadable& report);
    void hear(size_t rank, to_leader::Forwarded report);
    void hear(size_t rank, link::FromWorkers answer);
    RawMessage proxy_for(size_t rank, uint64_t ticket, size_t bytes);
    void pass_on(const RawMessage& message, const std::function<void(const Listener&)>& tell);

    Network& network_;
    const StreamProtocol protocol_;
    std::vector<Identity> identities_;
    HostShare share_;
    Problems problems_;
    RemoteParts parts_{network_};

    std::shared_mutex listener_mutex_;
    std::optional<Listener> listener_;
    std::function<void(size_t rank, link::FromWorkers)> workers_listener_;

    mutable std::mutex mutex_;
    std::map<size_t, RankStatus> statuses_;
    std::map<std::pair<size_t, size_t>, std::shared_ptr<const NegativeMarks>> marks_;  // by rank and connection
    Pace pace_;
    std::atomic<bool> dismissed_ = false;
    std::vector<std::jthread> threads_;
};

}  // namespace beambroker::ranks
