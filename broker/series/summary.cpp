#include "broker/series/summary.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/index/judge.hpp"

namespace beambroker {

void ResultSummary::add(const FrameResult& result) {
    for (ColumnId id = 0; id < result.values.size(); ++id) {
        const std::string_view path = result.layout->columns[id].path;
        if (!path.starts_with(profiling_group)) continue;
        const std::string_view stage = path.substr(profiling_group.size());
        auto time = std::ranges::find(times_, stage, &StageTime::stage);
        if (time == times_.end()) time = times_.insert(time, {std::string{stage}});
        time->total_s += std::get<float>(result.values[id]);
        time->frames += 1;
    }
    for (const char* flag : {"hit", "ice", "overload", "spot_overflow"}) {
        if (const auto* value = result.find<int64_t>(flag)) flagged_[flag] += static_cast<uint64_t>(*value);
    }
    if (const auto* too_large = result.find<int64_t>("cell_too_large")) {
        ++cells_judged_;
        cells_too_large_ += static_cast<uint64_t>(*too_large);
    }
    if (const auto* factor = result.find<float>("suggested_transmission")) {
        least_transmission_ = std::min(least_transmission_, *factor);
        saturated_ = saturated_ || (*factor < 1 && *result.find<int64_t>("saturated_pixels") > 0);
    }
}

void ResultSummary::describe(SeriesReport& report) const {
    report.flagged = flagged_;
    if (4 * cells_too_large_ > cells_judged_) {
        report.warnings.push_back(fmt::format("on {} of {} indexed frames, {}", cells_too_large_, cells_judged_,
                                              indexing::too_large_warning));
    }
    const auto overloads = flagged_.find("overload");
    if (overloads == flagged_.end() || overloads->second == 0) return;
    report.warnings.push_back(fmt::format("overload on {} frame{}: {}lower the transmission to {}{:.3g}% of what it is",
                                          overloads->second, overloads->second == 1 ? "" : "s",
                                          saturated_ ? "pixels are saturated; mask faulty ones, or " : "",
                                          saturated_ ? "less than " : "", 100 * least_transmission_));
}

std::vector<std::pair<std::string, double>> ResultSummary::mean_stage_time_s() const {
    std::vector<std::pair<std::string, double>> means;
    means.reserve(times_.size());
    for (const StageTime& time : times_)
        means.emplace_back(time.stage, time.total_s / static_cast<double>(time.frames));
    return means;
}

}  // namespace beambroker
