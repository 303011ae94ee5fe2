#include "broker/broker.hpp"

#include "broker/ranks/leader.hpp"
#include "broker/series/deferred_sink.hpp"
#include "broker/series/grid_booking.hpp"
#include "config/load.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "writer/claim.hpp"
#include "writer/writer.hpp"

namespace beambroker {
namespace {

/// Each holds a few file descriptors.
constexpr size_t most_closing_series = 128;

/// A preparation that is left over must not cost a later series its frames.
constexpr double usual_expiry_without_files_s = 60;

void add(QueueFill& total, const QueueFill& more) {
    total = {total.items + more.items, total.bytes + more.bytes, total.capacity_bytes + more.capacity_bytes};
}

std::unique_ptr<DropCounter> drop_counter_for(const Settings& settings, Broker::Mode mode, Problems& problems) {
    if (mode != Broker::Mode::live || !settings.input.simplon_url) return nullptr;
    return std::make_unique<DropCounter>(*settings.input.simplon_url, problems);
}

/// A series' own settings are a snapshot too, so a version is not simply one more than that of its source.
SettingsPtr numbered(Settings settings, int64_t version) {
    settings.version = version;
    return std::make_shared<const Settings>(std::move(settings));
}

}  // namespace

Broker::Broker(SettingsPtr settings, Mode mode, FftProbe probe, ranks::Leader* leader)
    : mode_{mode},
      leader_{leader},
      settings_{std::move(settings)},
      capacity_{Capacity::of(*settings_, mode)},
      budget_{capacity_.buffer_bytes},
      highest_settings_version_{settings_->version},
      drop_counter_{drop_counter_for(*settings_, mode, problems_)},
      publisher_{mode == Mode::live ? settings_->publish : PublishSettings{},
                 mode == Mode::live && settings_->http.listen},
      writer_{settings_->writer.enabled ? std::make_unique<Writer>(settings_->writer, problems_,
                                                                   leader != nullptr ? &leader->parts() : nullptr)
                                        : nullptr},
      workers_{Compute::choose(settings_->compute, leader != nullptr ? leader->share() : HostShare{}),
               capacity_.analysis_bytes, fallbacks_, leader != nullptr ? &leader->workers() : nullptr},
      fft_{choose_fft(settings_->compute, workers_.compute(), capacity_.probes_fft, problems_,
                      probe == FftProbe::as_needed)},
      tracker_{from_seconds(settings_->input.end_grace_s),
               [this](HeaderPtr& header) { return open(header); },
               [this](const Frame& frame, const std::string& reason) { add_stray_frame(frame, reason); },
               {leader == nullptr && settings_->input.endpoints.size() == 1 && settings_->input.connections == 1 &&
                    !settings_->input.bind,
                &budget_}},
      cameras_{settings_->input, tracker_, [this] { return register_.prepared(); },
               [this](const Frame& frame, const std::string& reason) {
                   add_stray(frame.message, fmt::format("the camera's frame {}: {}", frame.id, reason));
               }} {
    if (writer_ && mode == Mode::live) writer_->alarms().find_unfinished();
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

bool Broker::has_room_for_series() const {
    return unfinished_work_.wait_for({}, most_closing_series - 1);
}

void Broker::take(Message read, const RawMessage& message, size_t /*connection*/) {
    if (auto* frame = std::get_if<Frame>(&read)) return add_frame(std::move(*frame));
    if (auto* header = std::get_if<SeriesHeader>(&read)) return start_series(std::move(*header));
    if (const auto* extra = std::get_if<Extra>(&read)) return add_extra(message, extra->kind);

    const std::lock_guard lock{tracker_mutex_};
    if (const auto* end = std::get_if<End>(&read)) tracker_.hear_end(*end, Clock::now());
    if (auto* start = std::get_if<CameraStart>(&read)) cameras_.start(std::move(*start), Clock::now());
    if (const auto* end = std::get_if<CameraEnd>(&read)) cameras_.end(*end, Clock::now());
    if (auto* numbered = std::get_if<CameraFrame>(&read)) {
        ++frames_received_;
        bytes_received_ += message.size();
        cameras_.add(std::move(*numbered), Clock::now());
    }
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

/// A series has started if its first frames are here, even while they wait to be placed.
void Broker::place_camera_frames() {
    const std::lock_guard lock{tracker_mutex_};
    cameras_.flush(Clock::now());
}

void Broker::add_stray(const RawMessage& message, const std::string& reason) {
    ++strays_;
    if (writer_) {
        writer_->keep_stray(message, reason);
    } else {
        problems_.warn("stray", reason);
    }
}

void Broker::add_stray_frame(const Frame& frame, const std::string& reason) {
    add_stray(frame.message, fmt::format("frame {} of series {}: {}", frame.id, frame.series.id, reason));
}

void Broker::add_extra(const RawMessage& message, const std::string& kind) {
    const std::lock_guard lock{tracker_mutex_};
    if (const auto run = register_.newest_receiving()) {
        run->keep_extra(message, kind);
    } else if (writer_) {
        writer_->keep_stray(message, fmt::format("a {} message came outside any series", kind), false);
    }
}

bool Broker::expects(const SeriesKey& key) {
    const std::lock_guard lock{tracker_mutex_};
    return tracker_.expects(key);
}

bool Broker::has_open_series() {
    const std::lock_guard lock{tracker_mutex_};
    return !tracker_.idle();
}

bool Broker::has_series_or_early_frames() {
    const std::lock_guard lock{tracker_mutex_};
    return !register_.empty() || tracker_.has_early_frames();
}

void Broker::give_up_early_frames() {
    const std::lock_guard lock{tracker_mutex_};
    tracker_.give_up_early_frames(Clock::time_point::max());
}

void Broker::tick(bool input_stalled, bool lagging) {
    input_stalled_ = input_stalled;
    if (writer_) writer_->check_for_stall();
    for (const auto& run : register_.runs()) run->tick();
    if (const BookingPtr booking = register_.withdraw_expired()) {
        problems_.warn("expired",
                       fmt::format("the prepared series {} did not start in time, and is withdrawn", booking->run_id));
        free_name_of(booking);
    }
    const std::lock_guard lock{tracker_mutex_};
    if (lagging) cameras_.excuse_silence(Clock::now());
    cameras_.tick(Clock::now(), input_stalled);
    // Early frames that fill the buffer by themselves must give way, or their start could never be read.
    if (input_stalled && tracker_.early_bytes() >= budget_.fill().capacity_bytes) {
        tracker_.give_up_early_frames(Clock::time_point::max());
    } else if (input_stalled) {
        tracker_.extend_grace(Clock::now());
    } else {
        if (lagging) tracker_.extend_grace(Clock::now(), SeriesTracker::Extend::but_for_aborted);
        tracker_.tick(Clock::now());
    }
    const std::string stall = tracker_.stall(Clock::now(), from_seconds(settings_->input.stalled_after_s));
    if (std::exchange(stall_, stall) == stall) return;
    if (stall.empty()) {
        problems_.clear("stalled");
    } else {
        problems_.caution("stalled", stall);
    }
    series_stalled_ = !stall.empty();
}

void Broker::free_name_of(const BookingPtr& withdrawn) {
    store_thread_.post([withdrawn, ticket = unfinished_work_.add()] { withdrawn->reservation.reset(); });
}

void Broker::close_all() {
    place_camera_frames();
    if (const BookingPtr booking = register_.withdraw({}, "the daemon stopped before it started"))
        free_name_of(booking);
    const std::lock_guard lock{tracker_mutex_};
    tracker_.close_all();
}

std::shared_ptr<SeriesSink> Broker::open(HeaderPtr& header) {
    SeriesHeader agreed = *header;
    const BookingPtr booking = register_.begin(agreed);
    if (drop_counter_) booking->drops = drop_counter_->series_starts();
    choose_channel(booking->settings ? *booking->settings : *settings_, agreed);
    header = std::make_shared<const SeriesHeader>(std::move(agreed));
    if (header->width > 0) return open_run(booking, header);
    return std::make_shared<DeferredSink>(
        *header, [this, booking](const HeaderPtr& sized) { return open_run(booking, sized); },
        [this](const Frame& frame, const std::string& reason) { add_stray_frame(frame, reason); });
}

std::shared_ptr<SeriesSink> Broker::open_run(const BookingPtr& booking, const HeaderPtr& announced) try {
    const SettingsPtr settings = booking->settings ? booking->settings : settings_;
    if (const auto reason = misfit(*settings, announced->width, announced->height)) {
        problems_.warn("misfit", fmt::format("series {} is not fully analysed: {}", announced->key.id, *reason));
    }
    SeriesRun::Parts parts{settings->writer.enabled ? writer_.get() : nullptr,
                           workers_,
                           publisher_,
                           problems_,
                           register_.events(),
                           drop_counter_.get(),
                           {beam_places_, fallbacks_, fft_, workers_.others()},
                           buffers_,
                           setups_,
                           mode_ == Mode::live ? Veto::Patience::as_set : Veto::Patience::endless,
                           [this](const auto& run) { wind_up(run); }};
    auto run = std::make_shared<SeriesRun>(std::move(parts), *booking, announced, setups_.begin(settings, *announced),
                                           ++series_opened_);
    register_.attach(booking, run);
    return run;
} catch (const std::exception& error) {
    register_.abandon(booking, fmt::format("it could not be set up: {}", error.what()));
    throw;
}

SettingsPtr Broker::settings() const {
    const std::lock_guard lock{mutex_};
    return settings_;
}

Broker::Change Broker::change(const Settings& changed) {
    int64_t version = highest_settings_version_;
    const SettingsPtr before = this->settings();
    const SettingsPtr settings = numbered(changed, ++version);
    std::map<BookingPtr, SettingsPtr> own;
    std::map<std::shared_ptr<SeriesRun>, SeriesSetup> setups;
    std::map<std::shared_ptr<SeriesRun>, HeaderPtr> worked_out_for;
    const auto work_out = [&] {
        for (const auto& [booking, outline, run] : register_.current()) {
            if (run && (!run->receiving() || worked_out_for[run] == run->observed())) continue;
            const auto& lay_over = booking->preparation.own_settings;
            if (lay_over && !own.contains(booking)) own[booking] = numbered(*lay_over(*settings), ++version);
            if (!run) continue;
            const HeaderPtr header = worked_out_for[run] = run->observed();
            setups[run] = setups_.carry_on(lay_over ? own[booking] : settings, *header, run->plan());
        }
    };
    // Masks take a while, so frames are held up only for a series that opens meanwhile.
    work_out();
    {
        const std::lock_guard frames_wait{tracker_mutex_};
        work_out();
        for (const auto& [booking, snapshot] : own) booking->settings = snapshot;
        for (const auto& [run, setup] : setups) {
            if (!run->receiving()) continue;
            run->change(setup);
            setups_.keep(setup.plan);
        }
        const std::lock_guard lock{mutex_};
        settings_ = settings;
        highest_settings_version_ = version;
    }
    log::info("the settings are now version {}", settings->version);
    auto warnings = setups.empty() ? setups_.warnings_for(settings) : setups.begin()->second.plan->warnings;
    for (const auto& [booking, snapshot] : own) {
        const auto keys = changes_overridden(*before, *settings, *snapshot);
        if (keys.empty()) continue;
        warnings.push_back(
            fmt::format("series {} keeps the {} that it was prepared with", booking->run_id, join(keys, ", ")));
    }
    return {settings->version, std::move(warnings)};
}

SeriesStatus Broker::prepare(Preparation preparation) {
    if (auto booked = register_.find_repeat(preparation.request_json)) return std::move(*booked);
    const auto booking = std::make_shared<Booking>(Booking{std::move(preparation)});
    const Preparation& wanted = booking->preparation;
    if (wanted.own_settings)
        booking->settings = numbered(*wanted.own_settings(*settings()), highest_settings_version_ + 1);
    const SettingsPtr in_force = booking->settings ? booking->settings : settings();
    if (wanted.grid) booking->grid = book_grid(*wanted.grid, *in_force, register_);
    const WriterSettings& writing = in_force->writer;
    if (const saxs::Settings& saxs = in_force->analysis.saxs; saxs.enabled && saxs.buffer) {
        // A series is known to have started a moment before it is among the buffers.
        const auto is_it = [&](const SeriesRegister::Entry& entry) {
            const Booking& other = *entry.booking;
            return other.preparation.is_buffer &&
                   saxs::Buffers::names(*saxs.buffer, other.preparation.name, other.run_id);
        };
        if (std::ranges::none_of(register_.current(), is_it)) buffers_.require(*saxs.buffer, writing.directory);
    }
    booking->writer_turned_off = writer_ && !writing.enabled;
    std::optional<DiskWatch::Busy> busy;
    if (writing.enabled) busy.emplace(writer_->watch(), "preparing a series in", writer_->directory());
    std::string master_file;
    if (writing.enabled && wanted.name.empty()) {
        check_writable(writer_->directory(), wanted.access);
    } else if (writing.enabled) {
        const uint64_t data_files = (wanted.frames.value_or(max_frames_per_series) - 1) / writing.frames_per_file + 1;
        booking->reservation =
            std::make_shared<Reservation>(writer_->directory(), wanted.name, data_files, wanted.access);
        master_file = booking->reservation->master();
    }
    if (wanted.expires_s || booking->writer_turned_off) {
        booking->expiry = Clock::now() + from_seconds(wanted.expires_s.value_or(usual_expiry_without_files_s));
    }
    SeriesStatus booked = register_.book(booking, master_file);
    if (wanted.own_settings) ++highest_settings_version_;
    log::info("ready for {}", master_file.empty() ? "a series" : master_file);
    return booked;
}

Broker::Aborted Broker::abort(const SeriesSelector& selector) {
    place_camera_frames();
    Aborted aborted;
    if (const BookingPtr booking = register_.withdraw(selector, "it was aborted before it started")) {
        aborted = {{booking->run_id}, std::move(booking->reservation)};
    }
    const std::lock_guard lock{tracker_mutex_};
    for (const auto& [booking, outline, run] : register_.current()) {
        if (!outline.started() || !selector.matches(outline) || (run && !run->receiving())) continue;
        if (tracker_.abort(outline.report.key, Clock::now())) aborted.run_ids.push_back(booking->run_id);
    }
    return aborted;
}

std::vector<std::string> Broker::end(const SeriesSelector& selector) {
    place_camera_frames();
    std::vector<std::string> run_ids;
    const std::lock_guard lock{tracker_mutex_};
    for (const auto& [booking, outline, run] : register_.current()) {
        if (!outline.started() || !selector.matches(outline) || (run && !run->receiving())) continue;
        if (tracker_.end(outline.report.key, Clock::now())) run_ids.push_back(booking->run_id);
    }
    return run_ids;
}

ProposalPtr Broker::wait_for_proposal() {
    const std::vector<SeriesRegister::Entry> entries = register_.current();
    for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
        if (ProposalPtr proposal = entry->run ? entry->run->beam().propose() : nullptr) return proposal;
    }
    const std::lock_guard lock{mutex_};
    return last_proposal_;
}

void Broker::wind_up(const std::shared_ptr<SeriesRun>& run) {
    // Its mask and flat field count only from now: an open series needs more input, which a full buffer would stop.
    const SharedBytes charge = budget_.charge({}, run->announced()->footprint());
    const auto finish = [this, run, charge, ticket = unfinished_work_.add()] {
        const ProposalPtr proposal = run->finish(input_stalled_);
        {
            const std::lock_guard lock{mutex_};
            const bool is_last = run->ordinal() > last_ordinal_ || !proposal;
            if (is_last) last_ordinal_ = run->ordinal();
            if (proposal) last_proposal_ = proposal;
            register_.finish(*run, is_last);
        }
        run->publish_end();  // last, so that whoever hears it finds the same verdict in the status
    };
    store_thread_.post([this, run, finish] {
        run->store();
        (run->beam().has_sums() ? proposal_thread_ : verdict_thread_).post(finish);
    });
}

BrokerStatus Broker::status() const {
    BrokerStatus status{register_.overview(), budget_.fill(), workers_.fill()};
    status.stalled = series_stalled_;
    if (writer_) {
        status.writer_queue = writer_->lane_fill();
        status.writer_queue.capacity_bytes = status.buffer.capacity_bytes;
        status.results_queue = writer_->results_fill();
    }
    for (const ranks::Line& line : leader_ != nullptr ? leader_->lines() : std::vector<ranks::Line>{}) {
        add(status.buffer, line.state.buffer);
        add(status.analysis_queue, line.state.analysis_queue);
        add(status.writer_queue, line.state.writer_queue);
    }
    return status;
}

Totals Broker::totals() const {
    Totals totals{frames_received_,
                  bytes_received_,
                  writer_ ? writer_->frames_written() : 0,
                  writer_ ? writer_->bytes_written() : 0,
                  workers_.frames_analysed(),
                  strays_,
                  register_.finished_count(),
                  register_.verdict_counts()};
    for (const ranks::Line& line : leader_ != nullptr ? leader_->lines() : std::vector<ranks::Line>{}) {
        totals.frames_written += line.state.frames_written;
        totals.bytes_written += line.state.bytes_written;
        totals.frames_analysed += line.frames_analysed;
    }
    return totals;
}

}  // namespace beambroker
