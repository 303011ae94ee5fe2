#pragma once

#include <mutex>
#include <semaphore>

#include "analysis/beam/accumulator.hpp"
#include "analysis/beam/proposals.hpp"
#include "analysis/series_analysis.hpp"

namespace beambroker {

/// The sums of one series' frames, and the proposals that come of them.
class BeamSearch final : public SeriesAnalysis {
public:
    /// Sums are large and proposals slow, so only this many series have them at a time.
    static constexpr int most_series = 2;
    using Places = std::counting_semaphore<most_series>;
    /// Hears of the last proposals, or of null.
    using Finished = std::function<void(const BeamSearch&, const ProposalPtr&)>;

    BeamSearch(const SeriesContext& series, Places& places, Finished finished)
        : executor_{series.executor},
          fallbacks_{series.fallbacks},
          fft_{series.fft},
          series_id_{series.header->key.id},
          places_{places},
          finished_{std::move(finished)},
          geometry_{series.header->geometry} {}
    ~BeamSearch() override;

    void admit(const Frame& frame, const Plan& plan, FrameContext& context) override;
    void take(const FrameResult& result, const FrameRecord& record) override;
    /// Frames from before the detector moved would give a wrong centre and a false shadow, so they are dropped, unless
    /// the move is only to the centre that they proposed.
    void change(const PlanPtr& plan) override;
    Effort effort_to_finish() const override;
    std::vector<SeriesResult> finish() override;
    void describe(SeriesReport& report) const override;

    /// From the frames so far; null if there are no sums. It can take seconds, but holds up no other member. A command
    /// may still be in it when the series has gone.
    ProposalPtr propose();

private:
    Executor& executor_;
    gpu::Fallbacks& fallbacks_;
    const fft::Selector& fft_;
    const uint64_t series_id_;
    Places& places_;
    const Finished finished_;
    std::mutex proposing_;

    mutable std::mutex mutex_;
    bool has_place_ = false;
    bool wanted_ = false;
    uint64_t admitted_ = 0;
    uint64_t added_ = 0;
    uint64_t lost_ = 0;
    int64_t version_at_move_ = 0;  // of the settings
    Geometry geometry_;
    std::shared_ptr<beam::Accumulator> sums_;
    ProposalPtr proposal_;
    Summary last_;
    std::string failure_;
};

}  // namespace beambroker
