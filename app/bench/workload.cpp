#include "app/bench/workload.hpp"

#include <algorithm>
#include <atomic>

#include "analysis/pipeline.hpp"
#include "analysis/settings.hpp"
#include "app/bench/timing.hpp"
#include "broker/executor/placement.hpp"
#include "config/overrides.hpp"
#include "core/error.hpp"
#include "input/stream/v2_reader.hpp"
#include "input/stream/v2_writer.hpp"

namespace beambroker::bench {
namespace {

/// One of each shape, in proportion to the detector.
std::string four_rois(const SeriesHeader& header) {
    const uint32_t unit = std::max(std::min(header.width, header.height) / 16, 1U);
    return fmt::format(R"(analysis.rois={{"box": {{"box_px": [{0}, {0}, {1}, {1}]}},
        "disc": {{"circle_px": [{2}, {2}, {3}]}}, "ring": {{"q_inv_A": [1.0, 1.1]}},
        "fan": {{"q_inv_A": [0.2, 0.8], "azimuth_deg": [-15, 15]}}}})",
                       2 * unit, 4 * unit, 6 * unit, unit);
}

/// The stream rounds the geometry, and the daemon's results must be matched to the last bit.
SeriesHeader as_received(const SeriesHeader& header) {
    cbor::Writer out;
    v2::write_start(out, header, v2::Arrays::all);
    return std::get<SeriesHeader>(v2::read_message(SharedBytes::from(out.take())));
}

}  // namespace

FrameSet FrameSet::read(std::string name, FrameSource& source, uint64_t count, size_t threads) {
    FrameSet set{std::move(name), source.header(), std::vector<Frame>(std::min(count, source.frame_count()))};
    if (set.frames.empty()) fail("there are no frames");
    std::atomic<size_t> next = 0;
    in_parallel(std::min(threads, set.frames.size()), [&](size_t /*thread*/) {
        for (size_t id = next++; id < set.frames.size(); id = next++) {
            set.frames[id] = source.read_or_flag(id);
            if (!set.frames[id].defect.empty()) fail("frame {}: {}", id, set.frames[id].defect);
        }
    });
    return set;
}

double FrameSet::mean_bytes() const {
    double bytes = 0;
    for (const Frame& frame : frames) bytes += static_cast<double>(frame.images.front().chunk.size());
    return bytes / static_cast<double>(frames.size());
}

FrameFacts FrameSet::facts() const {
    const auto decoded_bytes = static_cast<double>(frames.front().images.front().format().decoded_bytes);
    return {name, header.width, header.height, mean_bytes() / 1e6, decoded_bytes / mean_bytes()};
}

Workload Workload::prepare(FrameSet frames, SettingsSources sources, const std::string& finder,
                           const PlanPtr& previous) {
    if (!finder.empty()) sources.assignments.push_back(assignment("analysis.spots.method", finder));
    if (load_settings(sources)->analysis.get<SharedSettings>().rois.empty())
        sources.assignments.push_back(four_rois(frames.header));
    const SettingsPtr settings = load_settings(sources);
    SeriesHeader header = as_received(frames.header);
    header.values = frames.header.values;
    header.calibration = frames.header.calibration;
    apply_overrides(*settings, header);
    if (header.values == PixelValues::raw_words) merge_mask(*settings, header);

    Workload workload{std::move(frames), std::move(sources), make_plan(settings, header, previous)};
    if (!workload.plan->warnings.empty()) fail("{}", workload.plan->warnings.front());
    workload.expected.resize(workload.frames.size());
    Problems problems;
    gpu::Fallbacks unused{problems};
    std::atomic<size_t> next = 0;
    in_parallel(std::min(allowed_cores().size(), workload.frames.size()), [&](size_t /*thread*/) {
        Pipeline on_cpu{false, unused};
        for (size_t id = next++; id < workload.frames.size(); id = next++) {
            const FrameResult& result = workload.expected[id] = on_cpu.analyse(workload.plan, workload.frames[id]);
            if (result.outcome != Outcome::analysed) fail("frame {}: {}", id, result.error);
        }
    });
    return workload;
}

Row Workload::row(std::string part, std::string row_name, double figure, std::string unit) const {
    const SpotSettings& spots = plan->settings<SharedSettings>().spots;
    const char* finder = spots.adaptive() ? "adaptive" : "dispersion";
    return {std::move(part), std::move(row_name), name, spots.enabled ? finder : "no spots", figure, std::move(unit)};
}

}  // namespace beambroker::bench
