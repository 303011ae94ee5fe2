#include "app/bench/serving.hpp"

#include <cmath>

#include <fmt/core.h>

#include "app/bench/limits.hpp"
#include "app/bench/pages.hpp"
#include "app/bench/rig.hpp"

namespace beambroker::bench {
namespace {

constexpr double latency_rate_Hz = 500;
constexpr uint64_t long_series_frames = 100'000;
constexpr double allowed_beyond_buffer_MB = 1000;

Passage run_flat_out(Rig& rig, double seconds, uint64_t most_frames = max_frames_per_series) {
    return run_for(seconds, rig.few_frames(), most_frames, [&](uint64_t frames) { return rig.run(frames); });
}

Row rate_row(const Workload& workload, const std::string& part, std::string name, const Timing& timing) {
    Row row = workload.row(part, std::move(name), timing.rate(), "frames/s");
    row.details = {{"frames", timing.frames}, {"GB_per_s", timing.rate() * workload.mean_bytes() / 1e9}};
    row.threads = timing.threads;
    return row;
}

Row memory_row(const Workload& workload, const std::string& part, std::string name, const Passage& passage) {
    Row row = workload.row(part, std::move(name), passage.peak_MB, "MB");
    row.limit =
        static_cast<double>(workload.plan->inputs.settings->input.buffer_bytes) / 1e6 + allowed_beyond_buffer_MB;
    row.limit_name = "the buffer and 1 GB";
    row.details = {{"frames", passage.frames}, {"fullest_buffer_MB", passage.fullest_buffer_MB}};
    return row;
}

double percentile(const std::vector<double>& ascending, double share) {
    return ascending.at(static_cast<size_t>(std::ceil(share * static_cast<double>(ascending.size()))) - 1);
}

}  // namespace

size_t Serving::many_connections() const {
    const auto set = static_cast<size_t>(workload_.plan->inputs.settings->input.connections);
    return set > 1 ? set : 4;
}

uint64_t Serving::most_frames_written() const {
    std::error_code unknown;
    const auto free_bytes = static_cast<double>(std::filesystem::space(directory_, unknown).available);
    const double bytes = std::min(1e6 * options_.write_MB, free_bytes / 2);
    const double frame_bytes = workload_.mean_bytes() + static_cast<double>(workload_.expected.front().footprint());
    return std::max<uint64_t>(static_cast<uint64_t>(bytes / frame_bytes), 1);
}

void Serving::without_writer(const std::string& part, size_t connections) {
    const std::string name = fmt::format("{} connection{}", connections, connections == 1 ? "" : "s");
    const Timing bare = time_bare_loop(workload_, connections, options_.seconds / 2);
    Rig rig{workload_, connections, std::nullopt, report_};
    const Passage passage = run_flat_out(rig, options_.seconds);
    if (connections == many_connections()) unwritten_rate_ = passage.rate();

    Row row = rate_row(workload_, part, name, passage);
    row.limit = bare.rate();
    row.limit_name = "the bare receive loop";
    row.details.emplace_back("peak_MB", passage.peak_MB);
    for (const ThreadLoad& load : bare.threads) {
        if (load.job == "zmq-receive") row.details.emplace_back("bare_receive_cpu_us", load.cpu_us_per_frame);
        if (load.job == "sender-zmq") row.details.emplace_back("bare_sender_cpu_us", load.cpu_us_per_frame);
    }
    report_.rows.push_back(std::move(row));
}

void Serving::with_writer(const std::string& part) {
    if (!unwritten_rate_) without_writer(part, many_connections());
    const double unwritten_rate = unwritten_rate_.value_or(0);
    Passage passage;
    {
        Rig rig{workload_, many_connections(), directory_, report_};
        passage = run_flat_out(rig, options_.seconds, most_frames_written());
    }
    const auto lanes = static_cast<size_t>(workload_.plan->inputs.settings->writer.lanes);
    const Timing plain = time_plain_writes(workload_, directory_, lanes, passage.frames);

    Row row = rate_row(workload_, part, "written", passage);
    row.limit = std::min(plain.rate(), unwritten_rate);
    row.limit_name = plain.rate() < unwritten_rate ? "plain writes" : "the same, unwritten";
    row.details.insert(row.details.end(),
                       {{"plain_writes_frames_per_s", plain.rate()},
                        {"to_last_result_frames_per_s", static_cast<double>(passage.frames) / passage.last_result_s}});
    report_.rows.push_back(std::move(row));
    report_.rows.push_back(memory_row(workload_, part, "host memory", passage));
}

void Serving::latency() {
    Rig rig{workload_, many_connections(), std::nullopt, report_};
    // Near its capacity, a machine would show the length of its queue instead.
    const double capacity_Hz = run_flat_out(rig, options_.seconds / 4).rate();
    const double rate_Hz = std::min(latency_rate_Hz, 0.7 * capacity_Hz);
    const Passage passage =
        rig.run(std::max<uint64_t>(static_cast<uint64_t>(2 * options_.seconds * rate_Hz), 2), rate_Hz);

    Row row = workload_.row("latency", "99th percentile", percentile(passage.latencies_ms, 0.99), "ms");
    row.limit = 1e3 / rate_Hz;
    row.limit_name = "the time between frames";
    row.details = {{"frames", passage.frames},
                   {"offered_frames_per_s", rate_Hz},
                   {"frames_per_s", static_cast<double>(passage.frames) / passage.last_result_s},
                   {"median_ms", percentile(passage.latencies_ms, 0.5)},
                   {"longest_ms", passage.latencies_ms.back()}};
    row.threads = passage.threads;
    report_.rows.push_back(std::move(row));
}

void Serving::pages() {
    constexpr size_t page_count = 10;
    constexpr int rounds = 5;
    Rig without{workload_, many_connections(), std::nullopt, report_};
    Rig with{workload_, many_connections(), std::nullopt, report_, true};
    const uint64_t frames = run_flat_out(without, options_.seconds).frames;
    const EncodedImage& image = workload_.frames.front().images.front();
    // In turns, since the rate drifts by more than the pages cost.
    std::vector<double> alone;
    std::vector<Passage> watched;
    double shown = 0;
    double seconds = 0;
    for (int round = 0; round < rounds; ++round) {
        alone.push_back(without.run(frames).rate());
        const Pages pages{with.http_url().value(), page_count, image.width, image.height};
        seconds += watched.emplace_back(with.run(frames)).seconds;
        shown += static_cast<double>(pages.frames_shown());
        if (const auto failure = pages.failure()) fail("a page could not get {}", *failure);
    }
    std::ranges::sort(alone);
    std::ranges::sort(watched, {}, &Passage::rate);
    Row row = rate_row(workload_, "pages", "10 open pages", watched[rounds / 2]);
    row.limit = alone[rounds / 2];
    row.limit_name = "the same without HTTP";
    row.details.emplace_back("frames_per_s_on_a_page", shown / page_count / seconds);
    report_.rows.push_back(std::move(row));
}

void Serving::memory() {
    const double before_MB = resident_MB();
    Rig rig{workload_, many_connections(), directory_, report_};
    const uint64_t most = std::min(long_series_frames, most_frames_written());
    const double in_time = 10 * options_.seconds * run_flat_out(rig, options_.seconds / 4, (most + 9) / 10).rate();
    const uint64_t tenth = std::max<uint64_t>(std::min(most, static_cast<uint64_t>(in_time)) / 10, 1);
    for (const uint64_t frames : {tenth, 10 * tenth}) {
        const Passage passage = rig.run(frames);
        Row row = memory_row(workload_, "memory", fmt::format("{} frames, written", frames), passage);
        if (frames > tenth) {
            row.limit = report_.rows.back().figure;
            row.limit_name = "a tenth of the frames";
        }
        row.details.insert(row.details.end(), {{"frames_per_s", passage.rate()}, {"without_daemon_MB", before_MB}});
        row.threads = passage.threads;
        report_.rows.push_back(std::move(row));
    }
}

}  // namespace beambroker::bench
