#pragma once

#include "broker/sequencer/tracker.hpp"

namespace beambroker {

/// Stands in for a series whose start message gave no image size, and opens the real one at its first usable frame.
class DeferredSink final : public SeriesSink {
public:
    using Open = std::function<std::shared_ptr<SeriesSink>(const HeaderPtr&)>;

    DeferredSink(SeriesHeader header, Open open, SeriesTracker::Stray stray)
        : header_{std::move(header)}, open_{std::move(open)}, stray_{std::move(stray)} {}

    void accept(const FramePtr& frame) override;
    void refuse(const Frame& frame, Refusal refusal, const std::string& reason) override;
    void close(Tally tally) override;

private:
    void open(uint32_t width, uint32_t height);

    SeriesHeader header_;
    Open open_;
    SeriesTracker::Stray stray_;
    std::shared_ptr<SeriesSink> sink_;
    std::string failure_;
};

}  // namespace beambroker
