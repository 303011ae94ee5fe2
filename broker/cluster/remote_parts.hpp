#pragma once

#include <map>
#include <mutex>

#include "broker/cluster/messages.hpp"
#include "core/task_thread.hpp"

namespace beambroker::ranks {

/// On rank 0: the other ranks' parts of each series, as requests to them and reports from them.
class RemoteParts final : public OtherParts {
public:
    explicit RemoteParts(Network& network) : network_{network} {}

    size_t ranks() const override { return network_.size(); }
    std::unique_ptr<Part> open(size_t rank, const SeriesRecord& record, Part::Listener listener) override;
    void keep_stray(const Proxy& proxy, const std::string& reason) override;

    // None of these waits.
    void hear(size_t rank, const to_leader::AskName& report);
    void hear(size_t rank, const to_leader::Written& report);
    void hear(size_t rank, const to_leader::Flushed& report);
    void hear(size_t rank, const to_leader::Sealed& report);
    void hear(size_t rank, const to_leader::Faulted& report);
    void hear(size_t rank, const to_leader::Finished& report);

private:
    class Remote;
    /// Does nothing if the part is gone.
    void with_part(uint64_t series, const std::function<void(Remote&)>& use);

    Network& network_;
    std::mutex mutex_;
    uint64_t opened_ = 0;
    std::map<uint64_t, Remote*> parts_;
    TaskThread naming_thread_{"rank-names", bounded_elsewhere};
};

}  // namespace beambroker::ranks
