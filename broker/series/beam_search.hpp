#pragma once

#include <memory>
#include <mutex>
#include <semaphore>

#include "analysis/plan.hpp"
#include "broker/series/proposals.hpp"
#include "broker/workers.hpp"
#include "gpu/fft/selector.hpp"

namespace beambroker {

/// The sums of one series' frames, and the proposals that come of them. Any thread may call any member.
class BeamSearch {
public:
    /// Sums are large and proposals slow, so only this many series have them at a time.
    static constexpr int most_series = 2;
    using Places = std::counting_semaphore<most_series>;

    struct Parts {
        Places& places;
        gpu::Fallbacks& fallbacks;
        const fft::Selector& fft;
        OtherWorkers* others = nullptr;
    };

    BeamSearch(Parts parts, uint64_t series_id) : parts_{parts}, series_id_{series_id} {}
    ~BeamSearch();
    BeamSearch(const BeamSearch&) = delete;
    BeamSearch& operator=(const BeamSearch&) = delete;

    /// Where the next frame is to be added, or null if it is not.
    std::shared_ptr<beam::Accumulator> admit(const Plan& plan);
    /// A frame that was admitted will not be analysed after all.
    void withdraw(const std::shared_ptr<beam::Accumulator>& from);
    /// Frames from before the detector moved would give a wrong centre and a false shadow, so they are dropped, unless
    /// the move is only to the centre that they proposed.
    void change(const Geometry& geometry);

    bool has_sums() const;
    /// Whether frames were wanted, but all found the places taken.
    bool crowded_out() const;
    /// From the frames so far; null if there are no sums. It can take seconds, but holds up no other member.
    ProposalPtr propose();

private:
    Parts parts_;
    uint64_t series_id_;
    std::mutex proposing_;

    mutable std::mutex mutex_;
    bool has_place_ = false;
    bool wanted_ = false;
    uint64_t admitted_ = 0;
    Geometry geometry_;
    std::shared_ptr<beam::Accumulator> sums_;
    ProposalPtr proposal_;
};

}  // namespace beambroker
