#include "app/bench/report.hpp"

#include <cmath>

#include <fmt/core.h>

#include "broker/executor/placement.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace beambroker::bench {
namespace {

std::string rounded(double number) {
    return std::abs(number) >= 100 ? fmt::format("{:.0f}", number) : fmt::format("{:.3g}", number);
}

std::string note(const char* title, const Numbers& numbers) {
    std::vector<std::string> parts;
    for (const auto& [name, number] : numbers) parts.push_back(fmt::format("{} {}", name, rounded(number)));
    return parts.empty() ? "" : fmt::format("{:10}{}{}\n", "", title, join(parts, ", "));
}

std::string lines_of(const Row& row) {
    std::string text =
        fmt::format("{:8}{:46}{:>7} {:9}", row.part, fmt::format("{}, {}: {}", row.frame, row.finder, row.name),
                    rounded(row.figure), row.unit);
    if (row.limit)
        text += fmt::format("{:>7}{:7.2f}  {}", rounded(*row.limit), row.figure / *row.limit, row.limit_name);
    text += '\n' + note("", row.details) + note("ms for one worker: ", row.stage_time_ms);
    std::vector<std::string> loads;
    for (const ThreadLoad& load : row.threads) {
        if (load.busiest_share < 0.02) continue;
        loads.push_back(
            fmt::format("{} {} ({:.0f}%)", load.job, rounded(load.cpu_us_per_frame), 100 * load.busiest_share));
    }
    if (!loads.empty()) text += fmt::format("{:10}CPU us a frame (busiest thread): {}\n", "", join(loads, ", "));
    return text;
}

Json json_of(const Row& row) {
    Json out{{"part", row.part},     {"name", row.name}, {"frame", row.frame}, {"finder", row.finder},
             {"figure", row.figure}, {"unit", row.unit}, {"limit", nullptr},   {"ratio", nullptr}};
    if (row.limit)
        out.update({{"limit", *row.limit}, {"ratio", row.figure / *row.limit}, {"limit_name", row.limit_name}});
    for (const auto& [name, number] : row.details) out[name] = number;
    for (const auto& [name, number] : row.stage_time_ms) out["one_worker_stage_time_ms"][name] = number;
    for (const ThreadLoad& load : row.threads) {
        out["threads"][load.job] = {{"cpu_us_per_frame", load.cpu_us_per_frame},
                                    {"system_share", load.system_share},
                                    {"busiest_share", load.busiest_share},
                                    {"faults_per_frame", load.faults_per_frame}};
    }
    return out;
}

}  // namespace

std::string Report::table() const {
    std::string text = fmt::format("device  {}; cores: {}, workers: {}\n", device, allowed_cores().size(), workers);
    for (const FrameFacts& frame : frames) {
        text += fmt::format("frame   {}: {} x {}, {} compressed, ratio {:.1f}\n", frame.name, frame.width, frame.height,
                            format_bytes(1e6 * frame.compressed_MB), frame.compression_ratio);
    }
    text += fmt::format("\n{:>61}{:>17}{:>7}\n", "figure", "limit", "ratio");
    for (const Row& row : rows) text += lines_of(row);
    text += fmt::format("\nchecked {} results, of which {} differ from the CPU engines'; {} fallbacks\n",
                        checked_results, wrong_results, fallbacks);
    for (const std::string& failure : failures) text += fmt::format("FAILED  {}\n", failure);
    return text;
}

std::string Report::json() const {
    Json out{{"device", device}, {"cores", allowed_cores().size()}, {"workers", workers}};
    if (!frames.empty()) {
        out.update({{"frame", frames.front().name},
                    {"compressed_MB", frames.front().compressed_MB},
                    {"compression_ratio", frames.front().compression_ratio}});
    }
    if (!rows.empty() && rows.front().part == "engine") {
        const Json first = json_of(rows.front());
        out["frames_per_s"] = rows.front().figure;
        for (const char* key : {"frames", "one_worker_frames_per_s", "one_worker_stage_time_ms"})
            out[key] = first.at(key);
    }
    out.update({{"checked_results", checked_results},
                {"wrong_results", wrong_results},
                {"fallbacks", fallbacks},
                {"failures", failures},
                {"rows", Json::array()}});
    for (const Row& row : rows) out["rows"].push_back(json_of(row));
    for (const FrameFacts& frame : frames) {
        out["frame_kinds"][frame.name] = {{"width", frame.width},
                                          {"height", frame.height},
                                          {"compressed_MB", frame.compressed_MB},
                                          {"compression_ratio", frame.compression_ratio}};
    }
    return dump(out, 2) + '\n';
}

}  // namespace beambroker::bench
