#pragma once

#include <deque>

#include "analysis/crystallography/grid/scan.hpp"
#include "analysis/technique.hpp"

namespace beambroker {

/// Grid scans from `prepare` to their answer, and afterwards as long as another can be paired with them.
class GridScans {
public:
    static void read_request(const Fields& request, Preparation& preparation);
    /// Joins a grid to the one that it names as its pair. Throws with the reason if it could give no answer.
    void prepare(Preparation& preparation, const Settings& settings, const DaemonAccess& daemon) const;
    /// Null unless the series was prepared with a grid.
    std::shared_ptr<SeriesAnalysis> begin(const SeriesContext& series, const PlanPtr& plan);
    /// Notes a scan that is over.
    void recall(const std::string& run_id, ByteSpan report);

private:
    std::shared_ptr<const GridScan> find(const std::string& run_id, const DaemonAccess& daemon) const;

    mutable std::mutex mutex_;
    std::deque<std::pair<std::string, GridReport>> finished_;  // with their run ids, the newest first
};

}  // namespace beambroker
