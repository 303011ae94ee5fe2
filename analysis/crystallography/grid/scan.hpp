#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "analysis/crystallography/grid/crystals.hpp"
#include "analysis/crystallography/grid/grid.hpp"
#include "analysis/settings.hpp"
#include "core/range_set.hpp"
#include "core/results.hpp"
#include "core/time.hpp"

namespace beambroker {

/// The map of one grid scan as it fills. Whoever settles the last cell also finds the crystals, so the answer waits
/// for no queue, file or grace time. Any thread may call any member.
class GridScan {
public:
    /// Hears of the map as it changes, and last of all of the one with the answer. It is called with the scan locked.
    using Listener = std::function<void(GridMap)>;

    /// `first` is the grid that this one is paired with, or null. Throws if they make no pair.
    GridScan(Grid grid, std::shared_ptr<const GridScan> first);
    /// One that is over, for another to be paired with. It has its answer, but no scores.
    explicit GridScan(GridReport finished) : map_{std::move(finished)} {}

    void listen(Listener listener);
    /// For the answer, which uses the last that were given.
    void use(const GridSettings& settings);

    /// `spots` are the settings that the result was made with. A frame beyond the grid is ignored.
    void add(const FrameResult& result, const SpotSettings& spots);
    /// No other frames will come.
    void close(const RangeSet& arrived);
    /// No further result will come, so there is an answer after this.
    void conclude();
    /// Tells the listener of changes, a few times a second.
    void tick(Clock::time_point now);

    GridReport report() const;
    GridMap map() const;

private:
    void settle(size_t index, int32_t score);
    void answer_if_settled();
    /// From the cells that are in.
    GridAnswer answer_so_far() const;

    mutable std::mutex mutex_;
    GridMap map_;
    std::shared_ptr<const GridScan> first_;
    GridSettings settings_;
    Listener listener_;
    bool changed_ = false;
    Clock::time_point due_;
};

using GridScanPtr = std::shared_ptr<GridScan>;

}  // namespace beambroker
