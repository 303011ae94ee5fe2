#pragma once

#include "app/simulator/detector.hpp"
#include "input/frame_source.hpp"

namespace beambroker::simulator {

/// The benchmark's frames: an EIGER2 in 16 bits, with a flat Poisson background and Gaussian spots (σ = 1 pixel,
/// totals drawn exponentially with mean 300), 1000 on a 16M and as dense on the others. The gaps read 65535, and no
/// mask announces them.
class StandardFrames final : public FrameSource {
public:
    StandardFrames(const std::string& detector, double background_counts, uint64_t frames);

    const SeriesHeader& header() const override { return header_; }
    /// Several threads may call it at once.
    Frame read(uint64_t id) override;

private:
    SeriesHeader header_;
    Exposer exposer_;
};

}  // namespace beambroker::simulator
