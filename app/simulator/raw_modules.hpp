#pragma once

#include "core/file.hpp"
#include "input/frame_source.hpp"

namespace beambroker::simulator {

/// A JUNGFRAU's raw words for the photons of another source. Its header has the true calibration, which depends only
/// on the number of modules. A double pixel counts twice or four times as much.
class RawModules final : public FrameSource {
public:
    explicit RawModules(std::shared_ptr<FrameSource> photons);

    const SeriesHeader& header() const override { return header_; }
    Frame read(uint64_t id) override;

    /// So many frames without photons in G0, and then with G1 and with G2 forced. This must outlive it.
    std::unique_ptr<FrameSource> dark_run(uint64_t frames_of_each) const;
    /// gain_0.bin and so on, in PSI's form.
    void write_gain_files(const Path& directory) const;

private:
    class DarkRun;

    /// `photons` is null in the dark.
    Frame expose(const uint16_t* photons, uint32_t least_gain, uint64_t seed) const;

    std::shared_ptr<FrameSource> photons_;
    SeriesHeader header_;
};

}  // namespace beambroker::simulator
