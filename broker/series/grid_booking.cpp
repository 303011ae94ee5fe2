#include "broker/series/grid_booking.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

std::shared_ptr<const GridScan> find_grid(const std::string& run_id, const SeriesRegister& known) {
    // In this order, a series that ends meanwhile is still found.
    for (const SeriesRegister::Entry& entry : known.current()) {
        if (entry.booking->run_id == run_id && entry.booking->grid) return entry.booking->grid;
    }
    const std::optional<SeriesStatus> series = known.find({.run_id = run_id});
    if (!series) {
        fail("there is no such series; the daemon was restarted since, or it is not among the last {}",
             SeriesRegister::most_remembered);
    }
    if (!series->report.grid) fail("that series is not a grid scan");
    if (!series->report.grid->answer) fail("that grid was never scanned");
    return std::make_shared<const GridScan>(*series->report.grid);
}

}  // namespace

GridScanPtr book_grid(const Grid& grid, const Settings& settings, const SeriesRegister& known) {
    if (!settings.analysis.spots.enabled) fail("a grid is scored by its spots, but analysis.spots.enabled is false");
    if (grid.pair_with.empty()) return std::make_shared<GridScan>(grid, nullptr);
    return with_context(fmt::format("grid: pair_with {}", printable(grid.pair_with)),
                        [&] { return std::make_shared<GridScan>(grid, find_grid(grid.pair_with, known)); });
}

}  // namespace beambroker
