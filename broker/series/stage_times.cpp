#include "broker/series/stage_times.hpp"

#include <algorithm>

namespace beambroker {

void StageTimes::add(const FrameResult& result) {
    for (ColumnId id = 0; id < result.values.size(); ++id) {
        const std::string_view path = result.layout->columns[id].path;
        if (!path.starts_with(profiling_group)) continue;
        const std::string_view stage = path.substr(profiling_group.size());
        auto time = std::ranges::find(times_, stage, &StageTime::stage);
        if (time == times_.end()) time = times_.insert(time, {std::string{stage}});
        time->total_s += std::get<float>(result.values[id]);
        time->frames += 1;
    }
}

std::vector<std::pair<std::string, double>> StageTimes::means_s() const {
    std::vector<std::pair<std::string, double>> means;
    means.reserve(times_.size());
    for (const StageTime& time : times_)
        means.emplace_back(time.stage, time.total_s / static_cast<double>(time.frames));
    return means;
}

}  // namespace beambroker
