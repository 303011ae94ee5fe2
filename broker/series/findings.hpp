#pragma once

#include "broker/live/publisher.hpp"
#include "broker/series/grid_scan.hpp"
#include "broker/series/setups.hpp"
#include "broker/series/statistics.hpp"
#include "broker/series/veto.hpp"

namespace beambroker {

/// What follows from the results of a series' frames as they come in: which frames the hit veto lets through, the map
/// of a grid scan, and the running statistics. Any thread may call any member.
class Findings {
public:
    struct Parts {
        Publisher& publisher;
        GridScanPtr grid;                     ///< or null
        std::function<void()> grid_answered;  ///< it must not wait
        Veto::Patience patience;
        Veto::Outlets outlets;  ///< by which every frame that is admitted leaves
    };

    Findings(Parts parts, const SeriesHeader& header);

    /// Takes up a snapshot of the settings, and gives the layout that its results have after `take`.
    LayoutPtr use(const Plan& plan);
    /// Why a veto that is wanted will keep every frame.
    std::optional<std::string> warning(const Plan& plan) const;

    void admit(const FramePtr& frame, const Plan& plan);
    /// For the outcome of each frame that arrived, before it is published. `live` has the layout from `use`.
    void take(FrameResult& result, const Plan& plan, const LiveSeriesPtr& live);
    /// The second result of a frame that came before the lattice of its rotation series.
    void take_again(const FrameResult& result) { statistics_.add_again(result); }
    /// The finished reflections of a rotation series.
    void take(std::span<const Reflection> sums) { statistics_.add(sums); }
    /// To be called many times a second.
    void tick();

    /// No other frames will come.
    void close(const RangeSet& arrived);
    /// After `close`: waits until every frame has left by an outlet.
    void wait_for_veto() { veto_.wait_until_none_is_held(); }
    /// After the last result: gives what the results file is to hold.
    std::vector<SeriesResult> conclude();

    void describe(SeriesReport& report) const;

private:
    Publisher& publisher_;
    const GridScanPtr grid_;
    Veto veto_;
    CrystalStatistics statistics_;
};

}  // namespace beambroker
