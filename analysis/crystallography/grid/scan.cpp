#include "analysis/crystallography/grid/scan.hpp"

#include "analysis/crystallography/grid/crystals.hpp"

namespace beambroker {
namespace {

constexpr std::chrono::milliseconds map_interval{250};

constexpr int32_t code_of(NoScore reason) {
    return static_cast<int32_t>(reason);
}

int32_t score_of(const FrameResult& result, const SpotSettings& spots) {
    if (result.outcome == Outcome::skipped) return code_of(NoScore::skipped);
    if (result.outcome == Outcome::corrupt) return code_of(NoScore::corrupt);
    if (result.outcome != Outcome::analysed) return code_of(NoScore::failed);
    const auto* overflow = result.find<int64_t>("spot_overflow");
    if (overflow != nullptr && *overflow != 0) return code_of(NoScore::overflow);
    const auto* sizes = result.find<std::vector<int32_t>>("spot_pixels");
    if (sizes == nullptr || result.find<int64_t>("hit") == nullptr) return code_of(NoScore::no_spot_list);

    // Where the indexer chooses, only some frames list their smallest spots, and would score more for that alone.
    const auto least_pixels = static_cast<int32_t>(spots.choose_min_pixels ? SpotSettings::usual_min_pixels : 0);
    const auto* in_ice = result.find<std::vector<int32_t>>("spot_ice");
    int32_t score = 0;
    for (size_t i = 0; i < sizes->size(); ++i) {
        if ((*sizes)[i] >= least_pixels && (in_ice == nullptr || in_ice->at(i) == 0)) ++score;
    }
    return score;
}

}  // namespace

GridScan::GridScan(Grid grid, std::shared_ptr<const GridScan> first) : first_{std::move(first)} {
    if (first_) require_pair(first_->report().grid, grid);
    map_.scores.assign(grid.cells(), code_of(NoScore::pending));
    map_.report.unanalysed[NoScore::pending] = grid.cells();
    map_.report.grid = std::move(grid);
}

void GridScan::listen(Listener listener) {
    const std::lock_guard lock{mutex_};
    listener_ = std::move(listener);
}

void GridScan::use(const GridSettings& settings) {
    const std::lock_guard lock{mutex_};
    settings_ = settings;
}

void GridScan::settle(size_t index, int32_t score) {
    if (map_.scores[index] != code_of(NoScore::pending)) return;
    map_.scores[index] = score;
    GridReport& report = map_.report;
    ++(score >= 0 ? report.analysed : report.unanalysed[static_cast<NoScore>(score)]);
    if (--report.unanalysed[NoScore::pending] == 0) report.unanalysed.erase(NoScore::pending);
    changed_ = true;
}

void GridScan::add(const FrameResult& result, const SpotSettings& spots) {
    const int32_t score = score_of(result, spots);
    const std::lock_guard lock{mutex_};
    const Grid& grid = map_.report.grid;
    if (result.frame_id >= grid.cells()) return;
    settle(grid.index_of(grid.cell_of(result.frame_id)), score);
    answer_if_settled();
}

void GridScan::close(const RangeSet& arrived) {
    const std::lock_guard lock{mutex_};
    const Grid& grid = map_.report.grid;
    for (const Range& gap : arrived.gaps(grid.cells())) {
        for (uint64_t id = gap.first; id <= gap.last; ++id) {
            settle(grid.index_of(grid.cell_of(id)), code_of(NoScore::missing));
        }
    }
    answer_if_settled();
}

void GridScan::conclude() {
    const std::lock_guard lock{mutex_};
    for (size_t index = 0; index < map_.scores.size(); ++index) settle(index, code_of(NoScore::failed));
    answer_if_settled();
}

void GridScan::answer_if_settled() {
    GridReport& report = map_.report;
    if (report.answer || report.unanalysed.contains(NoScore::pending)) return;
    GridAnswer answer = find_crystals(report.grid, map_.scores, settings_);
    // It is let go, or a chain of pairs would keep every map.
    if (const auto first = std::exchange(first_, nullptr)) {
        answer.pairing = pair_crystals(first->report().grid, first->answer_so_far(), report.grid, answer);
    }
    report.answer = std::move(answer);
    if (const Listener listener = std::exchange(listener_, nullptr)) listener(map_);
}

GridAnswer GridScan::answer_so_far() const {
    const std::lock_guard lock{mutex_};
    return map_.report.answer ? *map_.report.answer : find_crystals(map_.report.grid, map_.scores, settings_);
}

void GridScan::tick(Clock::time_point now) {
    const std::lock_guard lock{mutex_};
    if (!listener_ || !changed_ || now < due_) return;
    changed_ = false;
    due_ = now + map_interval;
    listener_(map_);
}

GridReport GridScan::report() const {
    const std::lock_guard lock{mutex_};
    return map_.report;
}

GridMap GridScan::map() const {
    const std::lock_guard lock{mutex_};
    return map_;
}

}  // namespace beambroker
