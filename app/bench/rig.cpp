#include "app/bench/rig.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::bench {
namespace {

using std::chrono::milliseconds;

/// Whatever the settings say, it must neither take a real detector's frames nor be taken for the real daemon.
SettingsSources on_free_ports(SettingsSources sources, const Feed& feed, const Scratch* scratch, bool with_http) {
    std::vector<std::string>& set = sources.assignments;
    for (const char* key : {"status.endpoint", "publish.results", "publish.preview"}) {
        set.push_back(assignment(key, "tcp://127.0.0.1:*"));
    }
    set.push_back(fmt::format(R"(input.endpoints=["{}"])", join(feed.endpoints(), R"(", ")")));
    set.insert(set.end(), {"input.connections=1", "input.protocol=auto", "input.socket=pull", "input.bind=false",
                           "input.simplon_url=null", "publish.relay=null", "access.token_file=null"});
    set.emplace_back(with_http ? "http.listen=127.0.0.1:0" : "http.listen=null");
    set.push_back(fmt::format("writer.enabled={}", scratch != nullptr));
    if (scratch != nullptr) set.push_back(assignment("writer.directory", scratch->path()));
    return sources;
}

/// Few enough that the analysis queue cannot overflow, nor the subscriber's.
uint64_t frames_in_flight(const Workload& workload, size_t queue_bytes) {
    size_t largest = 1;
    for (const Frame& frame : workload.frames) {
        size_t bytes = 2 * Frame::bookkeeping_bytes;
        for (const EncodedImage& image : frame.images) bytes += image.chunk.size();
        largest = std::max(largest, bytes);
    }
    return std::clamp<uint64_t>(std::min<size_t>(queue_bytes / 2, 500'000'000) / largest, 1, 900);
}

}  // namespace

Rig::Rig(const Workload& workload, size_t connections, const std::optional<Path>& directory, Report& report,
         bool with_http)
    : report_{report},
      scratch_{directory ? std::make_unique<Scratch>(*directory) : nullptr},
      feed_{workload, connections},
      sources_{on_free_ports(workload.sources, feed_, scratch_.get(), with_http)},
      server_{load_settings(sources_), sources_, no_peers_, false},
      listener_{daemon_.broker().publisher().results_endpoint().value_or(""), workload},
      few_frames_{std::max<uint64_t>(2 * daemon_.broker().analysis().status().state.workers, connections)},
      most_in_flight_{frames_in_flight(workload, daemon_.broker().analysis().status().queue.capacity_bytes)} {
    greet();
    ticker_ = start_thread("tick", [this] {
        while (ticking_) {
            daemon_.tick();
            peak_MB_ = std::max(peak_MB_.load(), resident_MB(analysis_pid_));
            // A short series can come and go between two ticks.
            for (const auto next = Clock::now() + milliseconds{20}; Clock::now() < next;) {
                fullest_buffer_bytes_ = std::max(fullest_buffer_bytes_.load(), daemon_.broker().budget().fill().bytes);
                std::this_thread::sleep_for(milliseconds{1});
            }
        }
    });
}

Rig::~Rig() {
    ticking_ = false;
    daemon_.request_stop();
    daemon_.broker().analysis().skip_the_rest();
    for (const uint64_t count : daemon_.broker().analysis().status().state.fallbacks) report_.fallbacks += count;
}

/// Nothing tells a subscriber when its subscription is in force, except that it hears something.
void Rig::greet() {
    const auto began = Clock::now();
    const uint64_t frames = std::min(few_frames_, most_in_flight_);
    for (bool heard = false; !heard; heard = listener_.hears_end_within(milliseconds{200})) {
        listener_.expect(++series_id_, frames);
        feed_.send_start(series_id_, frames);
        feed_.send_frames(series_id_, frames, [](uint64_t /*id*/) {});
        feed_.send_end();
        do {
            if (Clock::now() - began > 2 * progress_limit) fail("the daemon does not finish a first series");
            std::this_thread::sleep_for(milliseconds{2});
        } while (daemon_.totals().series_finished < series_id_);
    }
}

Passage Rig::run(uint64_t frames, double rate_Hz) {
    listener_.expect(++series_id_, frames);
    feed_.send_start(series_id_, frames);
    listener_.wait_for_start();
    peak_MB_ = resident_MB(analysis_pid_);
    fullest_buffer_bytes_ = 0;
    const ThreadMeter meter{analysis_pid_};
    const auto began = Clock::now();
    feed_.send_frames(series_id_, frames, [&](uint64_t id) {
        if (id >= most_in_flight_) listener_.wait_for_results(id + 1 - most_in_flight_);
        if (rate_Hz > 0) std::this_thread::sleep_until(began + from_seconds(static_cast<double>(id) / rate_Hz));
    });
    feed_.send_end();
    const Listener::Heard heard = listener_.wait_for_end();
    const double seconds = seconds_between(began, heard.end.value_or(began));
    Passage passage{{frames, seconds, meter.loads(frames, seconds)},
                    seconds_between(began, std::ranges::max(heard.arrivals)),
                    peak_MB_,
                    static_cast<double>(fullest_buffer_bytes_) / 1e6};

    const SeriesReport last = daemon_.status().last.value_or(SeriesStatus{}).report;
    if (last.verdict != Verdict::complete || last.analysed != frames)
        fail("a series was {} {}", summarise(last), last.error);
    if (heard.results != frames) fail("{} results were published for {} frames", heard.results, frames);
    report_.checked_results += heard.results;
    report_.wrong_results += heard.wrong;

    const std::vector<Clock::time_point> departures = feed_.departures();
    for (uint64_t id = 0; id < frames; ++id) {
        passage.latencies_ms.push_back(1e3 * seconds_between(departures[id], heard.arrivals[id]));
    }
    std::ranges::sort(passage.latencies_ms);
    if (scratch_) scratch_->clear();
    return passage;
}

}  // namespace beambroker::bench
