#pragma once

#include <array>
#include <optional>

#include "input/stream/sls_message.hpp"

namespace beambroker::sls {

/// Of one port.
struct PortPedestal {
    std::array<SharedArray<float>, jungfrau::gains> planes;  ///< NaN for a bad pixel
    std::optional<Mode> mode;                                ///< not known of a file's
};

using PortPedestalPtr = std::shared_ptr<const PortPedestal>;

/// Recognises one port's dark runs, makes its pedestal from them, and follows its drift. One thread uses it.
///
/// Frames with a forced gain are dark by their header. Others are dark if they are like the frame before, which photons
/// never leave them, and give G0 if they are in a run with forced frames or are a whole run next to one.
class PedestalKeeper {
public:
    /// `from_file` is for all `ports`, or null.
    PedestalKeeper(SharedArray<float> from_file, size_t port, size_t ports, bool follows_drift)
        : from_file_{std::move(from_file)}, port_{port}, ports_{ports}, follows_drift_{follows_drift} {}

    void take(const PortMessage& message);
    /// True if the run was a dark one that has changed the pedestal.
    bool end_run();

    /// As it was when the run began; null if there is none for the run's mode.
    PortPedestalPtr pedestal() const;
    /// Of G0, since then.
    float drift_ADU() const { return drift_ADU_; }
    const Mode& mode() const { return mode_; }

private:
    /// Of the frames in one gain. A reading counts if it has that gain, and in G0 if it is like the one before.
    struct Sums {
        uint32_t frames = 0;
        std::vector<uint16_t> readings;
        std::vector<uint32_t> sums;
        std::vector<uint64_t> squares;

        void add(const PortMessage& message, uint32_t gain, const PortMessage* like);
        /// Null if there are too few frames.
        SharedArray<float> mean(bool judges_noise) const;
    };

    void begin_run(const PortMessage& message);
    void follow(const PortMessage& message);
    bool take_dark_run();
    void publish();

    SharedArray<float> from_file_;
    const size_t port_;
    const size_t ports_;
    const bool follows_drift_;

    size_t pixels_ = 0;
    PortPedestal measured_;  // in which gains may be null
    PortPedestalPtr whole_;
    SharedArray<float> dark_run_before_;  // G0, if the last run was dark and had no forced frames
    bool awaits_g0_ = false;              // the last run had forced frames, and their G0 is still to come
    bool g0_is_fresh_ = false;            // it was taken with the forced runs that have just been

    bool in_run_ = false;
    Mode mode_;
    std::array<Sums, jungfrau::gains> sums_;
    uint64_t unforced_ = 0;
    uint64_t steady_ = 0;
    std::optional<PortMessage> previous_;
    std::vector<float> followed_;  // G0 without `drift_ADU_`; empty until a frame is dark
    float drift_ADU_ = 0;
    uint64_t dark_frames_ = 0;
};

}  // namespace beambroker::sls
