#include "broker/broker.hpp"

#include "config/overrides.hpp"
#include "core/log.hpp"
#include "writer/writer.hpp"

namespace beambroker {
namespace {

/// Files can be read again, so there is no burst to absorb; this is enough to keep every worker busy.
constexpr size_t offline_buffer_bytes = 500'000'000;

/// Each holds a few file descriptors.
constexpr size_t most_closing_series = 128;

size_t buffer_bytes(const Settings& settings, Broker::Mode mode) {
    const size_t configured = settings.input.buffer_bytes;
    return mode == Broker::Mode::live ? configured : std::min(configured, offline_buffer_bytes);
}

/// However far the analysis falls behind, a quarter of the buffer stays free for frames on their way to the disk.
size_t analysis_bytes(const Settings& settings, Broker::Mode mode) {
    return mode == Broker::Mode::live ? settings.input.buffer_bytes / 4 * 3 : bounded_elsewhere;
}

}  // namespace

Broker::Broker(SettingsPtr settings, Mode mode)
    : settings_{std::move(settings)},
      budget_{buffer_bytes(*settings_, mode)},
      publisher_{mode == Mode::live ? settings_->publish : PublishSettings{}},
      writer_{settings_->writer.enabled ? std::make_unique<Writer>(settings_->writer, problems_) : nullptr},
      workers_{Compute::choose(settings_->compute), analysis_bytes(*settings_, mode), fallbacks_},
      tracker_{from_seconds(settings_->input.end_grace_s), [this](const HeaderPtr& header) { return open(header); },
               [this](const Frame& frame, const std::string& reason) {
                   add_stray(frame.message,
                             fmt::format("frame {} of series {}: {}", frame.id, frame.series.id, reason));
               }} {
    const Compute& compute = workers_.compute();
    log::info("analysing on the {} ({}), workers: {}", compute.use_gpu ? "GPU" : "CPU", compute.device,
              compute.workers);
}

Broker::~Broker() {
    close_all();
    unfinished_work_.wait();
}

bool Broker::wait_for_room(std::chrono::milliseconds limit) const {
    return unfinished_work_.wait_for(limit, most_closing_series - 1) && budget_.wait_for_room(limit);
}

void Broker::start_series(SeriesHeader header) {
    apply_overrides(*settings_, header);
    // Where the profile is wanted, its own warning says the same.
    if (const auto defect = header.geometry.defect(); defect && !settings_->analysis.azint.enabled) {
        header.warnings.push_back("the recorded geometry is not usable: " + *defect);
    }
    if (header.sensor_material.empty())
        header.warnings.emplace_back("the sensor's material is not stated; Si is recorded");
    if (!header.sensor_thickness_m) header.warnings.emplace_back("the sensor's thickness is not stated; 0 is recorded");
    const auto shared = std::make_shared<const SeriesHeader>(std::move(header));
    const std::lock_guard lock{tracker_mutex_};
    tracker_.start(shared, Clock::now());
}

void Broker::add_frame(Frame frame) {
    ++frames_received_;
    bytes_received_ += frame.message.size();
    const std::lock_guard lock{tracker_mutex_};
    tracker_.add(std::move(frame), Clock::now());
}

void Broker::end_series(const SeriesKey& key) {
    const std::lock_guard lock{tracker_mutex_};
    tracker_.end(key, Clock::now());
}

void Broker::add_stray(const SharedBytes& message, const std::string& reason) {
    ++strays_;
    if (writer_) {
        writer_->keep_stray(message, reason);
    } else {
        problems_.warn("stray", reason);
    }
}

void Broker::tick(bool input_stalled) {
    input_stalled_ = input_stalled;
    const std::lock_guard lock{tracker_mutex_};
    // Early frames that fill the buffer by themselves must give way, or their start could never be read.
    if (input_stalled && tracker_.early_bytes() < budget_.fill().capacity_bytes) {
        tracker_.extend_grace(Clock::now());
    } else if (input_stalled) {
        tracker_.give_up_early_frames(Clock::time_point::max());
    } else {
        tracker_.tick(Clock::now());
    }
}

void Broker::close_all() {
    const std::lock_guard lock{tracker_mutex_};
    tracker_.close_all();
}

std::shared_ptr<SeriesSink> Broker::open(const HeaderPtr& header) {
    last_plan_ = make_plan(settings_, *header, last_plan_);
    SeriesRun::Parts parts{writer_.get(), workers_, publisher_, problems_, [this](const auto& run) { wind_up(run); }};
    auto run = std::make_shared<SeriesRun>(std::move(parts), header, last_plan_, ++series_opened_);
    const std::lock_guard lock{runs_mutex_};
    unfinished_.push_back(run);
    return run;
}

void Broker::wind_up(const std::shared_ptr<SeriesRun>& run) {
    // Its mask and flat field count only from now: an open series needs more input, which a full buffer would stop.
    const SharedBytes charge = budget_.charge({}, run->header().footprint());
    const auto finish = [this, run, charge, ticket = unfinished_work_.add()] {
        run->finish(input_stalled_);
        {
            const std::lock_guard lock{runs_mutex_};
            last_ = run->status();
            unfinished_.remove(run);
            ++series_finished_;
        }
        run->publish_end();  // last, so that whoever hears it finds the same verdict in the status
    };
    store_thread_.post([this, run, finish] {
        run->store();
        verdict_thread_.post(finish);
    });
}

BrokerStatus Broker::status() const {
    BrokerStatus status{.buffer = budget_.fill(), .analysis_queue = workers_.fill()};
    if (writer_) {
        status.writer_queue = writer_->lane_fill();
        status.writer_queue.capacity_bytes = status.buffer.capacity_bytes;
        status.results_queue = writer_->results_fill();
    }
    const std::lock_guard lock{runs_mutex_};
    for (const auto& run : unfinished_) status.unfinished.push_back(run->status());
    status.last = last_;
    return status;
}

Totals Broker::totals() const {
    return {frames_received_,
            bytes_received_,
            writer_ ? writer_->frames_written() : 0,
            writer_ ? writer_->bytes_written() : 0,
            workers_.frames_analysed(),
            strays_,
            series_finished_};
}

}  // namespace beambroker
