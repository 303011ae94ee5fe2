#pragma once

#include "core/series.hpp"
#include "input/stream/sls_pedestal.hpp"

/// From what the ports have sent, to a series' header and frames.
namespace beambroker::sls {

/// What one port has given to a frame.
struct PortPart {
    PortMessage message;  ///< without its words
    PortPedestalPtr pedestal;
    float drift_ADU = 0;
    bool other_mode = false;  ///< than the run's first frame
};

using PortParts = std::vector<std::optional<PortPart>>;

/// Makes the headers, and lets series with the same pedestal share it.
class HeaderMaker {
public:
    /// `pedestals` has one for each port, or null.
    SeriesHeader make(const PortMessage& first, const std::vector<PortPedestalPtr>& pedestals);

private:
    uint64_t series_ = 0;
    std::vector<PortPedestalPtr> parts_;
    SharedArray<float> joined_;
};

/// `words` has all ports' rows, one below the other. At least one part is there.
Frame make_frame(const SeriesKey& key, uint64_t id, const PortParts& parts, const SharedBytes& words);

/// How many frames a run was to have, by the progress that its messages state.
class RunLength {
public:
    void note(const PortMessage& message);
    /// Unless they do not agree.
    std::optional<uint64_t> frames() const;

private:
    double latest_ = 0;
    bool agree_ = true;
};

}  // namespace beambroker::sls
