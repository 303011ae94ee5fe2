#include "broker/broker.hpp"

#include "core/error.hpp"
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

/// A probe costs a second on the GPU, which a run over files should spend only if it needs an FFT.
bool probes_fft(const Settings& settings, Broker::Mode mode) {
    return mode == Broker::Mode::live || settings.analysis.beam.enabled;
}

}  // namespace

Broker::Broker(SettingsPtr settings, Mode mode, FftProbe probe)
    : settings_{std::move(settings)},
      budget_{buffer_bytes(*settings_, mode)},
      publisher_{mode == Mode::live ? settings_->publish : PublishSettings{}},
      writer_{settings_->writer.enabled ? std::make_unique<Writer>(settings_->writer, problems_) : nullptr},
      workers_{Compute::choose(settings_->compute), analysis_bytes(*settings_, mode), fallbacks_},
      fft_{probes_fft(*settings_, mode) ? settings_->compute.fft_backend : FftBackend::fftw,
           probe == FftProbe::as_needed && probes_fft(*settings_, mode) && workers_.compute().use_gpu,
           problems_,
           {.command = {fft::probe_program(), std::to_string(settings_->compute.gpus.front())}}},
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

HeaderPtr Broker::with_overrides(const Settings& settings, SeriesHeader header) {
    std::unique_lock lock{runs_mutex_};
    MergedMaskPtr mask = last_mask_;
    lock.unlock();
    mask = apply_overrides(settings, header, mask);
    lock.lock();
    std::swap(last_mask_, mask);
    lock.unlock();

    // Where the profile is wanted, its own warning says the same.
    if (const auto defect = header.geometry.defect(); defect && !AzintStage::wanted(settings.analysis)) {
        header.warnings.push_back("the recorded geometry is not usable: " + *defect);
    }
    if (header.sensor_material.empty())
        header.warnings.emplace_back("the sensor's material is not stated; Si is recorded");
    if (!header.sensor_thickness_m) header.warnings.emplace_back("the sensor's thickness is not stated; 0 is recorded");
    return std::make_shared<const SeriesHeader>(std::move(header));
}

SeriesSetup Broker::continue_series(const SettingsPtr& settings, const SeriesRun& run) {
    const HeaderPtr header = with_overrides(*settings, *run.announced());
    const PlanPtr before = run.plan();
    const PlanPtr after = continue_plan(settings, *header, before);
    // What was off before may stay off, for whatever reason.
    const auto subject_of = [](const std::string& warning) { return warning.substr(0, warning.find(':')); };
    for (const std::string& warning : after->warnings) {
        if (std::ranges::count(before->warnings, subject_of(warning), subject_of) > 0) continue;
        fail("series {} is open, and with this change {}", header->key.id, warning);
    }
    return {header, after};
}

std::shared_ptr<SeriesSink> Broker::open(const HeaderPtr& announced) {
    const HeaderPtr header = with_overrides(*settings_, *announced);
    last_plan_ = make_plan(settings_, *header, last_plan_);
    if (const auto reason = misfit(*settings_, header->width, header->height)) {
        problems_.warn("misfit", fmt::format("series {} is not fully analysed: {}", header->key.id, *reason));
    }
    SeriesRun::Parts parts{
        writer_.get(), workers_, publisher_, problems_, {beam_places_, fallbacks_, fft_}, [this](const auto& run) {
            wind_up(run);
        }};
    auto run =
        std::make_shared<SeriesRun>(std::move(parts), announced, SeriesSetup{header, last_plan_}, ++series_opened_);
    const std::lock_guard lock{runs_mutex_};
    unfinished_.push_back(run);
    last_announced_ = announced;
    return run;
}

std::vector<std::shared_ptr<SeriesRun>> Broker::unfinished() const {
    const std::lock_guard lock{runs_mutex_};
    return {unfinished_.begin(), unfinished_.end()};
}

SettingsPtr Broker::settings() const {
    const std::lock_guard lock{runs_mutex_};
    return settings_;
}

std::vector<std::string> Broker::change(const SettingsPtr& settings) {
    std::map<std::shared_ptr<SeriesRun>, SeriesSetup> setups;
    const auto prepare = [&] {
        for (const auto& run : unfinished()) {
            if (run->receiving() && !setups.contains(run)) setups.emplace(run, continue_series(settings, *run));
        }
    };
    // Masks take a while, so frames are held up only for a series that opens meanwhile.
    prepare();
    HeaderPtr last;
    {
        const std::lock_guard frames_wait{tracker_mutex_};
        prepare();
        for (const auto& [run, setup] : setups) {
            if (!run->receiving()) continue;
            run->change(setup);
            last_plan_ = setup.plan;
        }
        const std::lock_guard lock{runs_mutex_};
        settings_ = settings;
        last = last_announced_;
    }
    log::info("the settings are now version {}", settings->version);
    if (!setups.empty()) return setups.begin()->second.plan->warnings;
    return last ? make_plan(settings, *with_overrides(*settings, *last))->warnings : std::vector<std::string>{};
}

ProposalPtr Broker::wait_for_proposal() {
    const std::vector<std::shared_ptr<SeriesRun>> runs = unfinished();
    for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
        if (ProposalPtr proposal = (*run)->beam().propose()) return proposal;
    }
    const std::lock_guard lock{runs_mutex_};
    return last_proposal_;
}

void Broker::wind_up(const std::shared_ptr<SeriesRun>& run) {
    // Its mask and flat field count only from now: an open series needs more input, which a full buffer would stop.
    const SharedBytes charge = budget_.charge({}, run->announced()->footprint());
    const auto finish = [this, run, charge, ticket = unfinished_work_.add()] {
        const ProposalPtr proposal = run->finish(input_stalled_);
        {
            const std::lock_guard lock{runs_mutex_};
            if (run->ordinal() > last_ordinal_ || !proposal) {
                last_ = run->status();
                last_ordinal_ = run->ordinal();
            }
            if (proposal) last_proposal_ = proposal;
            unfinished_.remove(run);
            ++series_finished_;
        }
        run->publish_end();  // last, so that whoever hears it finds the same verdict in the status
    };
    store_thread_.post([this, run, finish] {
        run->store();
        (run->beam().has_sums() ? proposal_thread_ : verdict_thread_).post(finish);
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
