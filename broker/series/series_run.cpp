#include "broker/series/series_run.hpp"

#include "broker/series/losses.hpp"
#include "broker/series/saxs_run.hpp"
#include "broker/series/tomography_run.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "writer/series_writer.hpp"

namespace beambroker {
namespace {

constexpr size_t most_frame_warnings = 20;

}  // namespace

SeriesRun::SeriesRun(Parts parts, Booking& booking, HeaderPtr announced, const SeriesSetup& setup, uint64_t ordinal)
    : parts_{std::move(parts)},
      announced_{std::move(announced)},
      run_id_{booking.run_id},
      drops_{booking.drops},
      beam_{parts_.beam, announced_->key.id},
      findings_{findings_parts(booking), *setup.header},
      plan_{setup.plan},
      live_{std::make_shared<const LiveSeries>(LiveSeries{setup.header, findings_.use(*plan_), ordinal, run_id_})} {
    const HeaderPtr& header = setup.header;
    report_.key = header->key;
    report_.run_id = run_id_;
    report_.expected = header->frame_count;
    report_.warnings = header->warnings;
    report_.warnings.insert(report_.warnings.end(), plan_->warnings.begin(), plan_->warnings.end());
    if (const auto warning = findings_.warning(*plan_)) report_.warnings.push_back(*warning);
    if (parts_.writer == nullptr && booking.writer_turned_off)
        report_.warnings.emplace_back("nothing is saved, as it was prepared");
    log::info("series {} starts: {} frames of {} x {} pixels", header->key.id,
              header->frame_count ? std::to_string(*header->frame_count) : "an unstated number of", header->width,
              header->height);
    for (const std::string& warning : report_.warnings) log::warning("series {}: {}", header->key.id, warning);

    if (parts_.writer != nullptr) open_files(booking);
    if (motion_of(*header) == Motion::rotation) sweep_.emplace(sweep_parts(), scan_of(*header), plan_);
    parts_.publisher.start(live_);
    begin_saxs(booking);
    if (plan_->has<TomographyStage>()) begin_tomography(ordinal);
}

SeriesRun::~SeriesRun() = default;

Findings::Parts SeriesRun::findings_parts(const Booking& booking) {
    const auto keep = [this](const FramePtr& frame) {
        if (files_) files_->write(frame);
    };
    const auto drop = [this](const FramePtr& frame) {
        if (files_) files_->write_vetoed(frame);
    };
    const auto answered = [this] { announce({.kind = Event::Kind::grid}); };
    return {parts_.publisher, booking.grid, answered, parts_.patience, {keep, drop}};
}

std::function<std::optional<Frame>(uint64_t)> SeriesRun::frames_from_files() {
    return files_ ? files_->frame_reader() : nullptr;
}

void SeriesRun::begin_tomography(uint64_t ordinal) {
    tomography::Run::Parts parts{parts_.workers, parts_.beam.fallbacks, parts_.beam.fft, nullptr, frames_from_files()};
    if (parts_.patience != Veto::Patience::endless) {
        parts.show = [this, ordinal](tomography::Preview preview, tomography::Purpose purpose) {
            parts_.publisher.slice(ordinal, std::move(preview), purpose == tomography::Purpose::result);
        };
    }
    tomography_ = std::make_unique<tomography::Run>(std::move(parts), plan_);
}

SweepRun::Parts SeriesRun::sweep_parts() {
    SweepRun::Parts parts{parts_.workers, parts_.beam.fft, analysis_given_up_,
                          parts_.patience == Veto::Patience::endless};
    parts.take_sums = [this](std::vector<Reflection> sums) {
        findings_.take(sums);
        if (files_) files_->write(std::move(sums));
    };
    if (!files_) return parts;
    parts.read_back = frames_from_files();
    parts.replace = [this](const ResultPtr& result) {
        findings_.take_again(*result);
        files_->write(result);
    };
    return parts;
}

void SeriesRun::begin_saxs(const Booking& booking) {
    const Settings& settings = *plan_->inputs.settings;
    saxs::Run::Parts parts{parts_.workers, parts_.beam.fallbacks, parts_.patience != Veto::Patience::endless,
                           booking.monitor};
    // Even a buffer that gives no curve is the latest, or an older one would be taken for it.
    if (booking.preparation.is_buffer) parts.promise = parts_.buffers.add(booking.preparation.name, run_id_);
    if (!settings.analysis.saxs.enabled || !plan_->layout->find_if_any("az_int_profile")) {
        if (parts.promise) parts.promise->set_value(nullptr);
        if (settings.analysis.saxs.enabled)
            report_.warnings.emplace_back("curves are not reduced: they need the profile");
        return;
    }
    if (const auto& wanted = settings.analysis.saxs.buffer; wanted && !parts.promise) {
        parts.buffer = parts_.buffers.find(*wanted, settings.writer.directory);
    }
    parts.write = [this](std::vector<ResultPtr> rows) {
        if (files_) files_->amend(std::move(rows));
    };
    parts.publish = [this](saxs::Reduced reduced) { parts_.publisher.curve(announced_->key, std::move(reduced)); };
    saxs_ = std::make_unique<saxs::Run>(std::move(parts), plan_);
}

void SeriesRun::open_files(Booking& booking) {
    using enum Event::Kind;
    const SeriesWriter::Listener listener{
        [this](FlushCount count) {
            announce({.kind = flushed, .flushed = count.frames, .flushed_below = count.below});
        },
        [this](const Path& file, Range rows) { announce({.kind = file_closed, .file = file, .rows = rows}); }};
    files_ = std::make_unique<SeriesWriter>(
        *parts_.writer, live_->header, *plan_->inputs.settings, live_->layout,
        SeriesWriter::Agreed{booking.preparation.access, std::move(booking.reservation)}, listener);
}

void SeriesRun::announce(Event event) const {
    event.run_id = run_id_;
    event.series_id = announced_->key.id;
    parts_.events.add(std::move(event));
}

void SeriesRun::announce_stored(const SeriesReport& report) {
    if (!report.stored || std::exchange(stored_announced_, true)) return;
    announce({.kind = Event::Kind::stored, .file = report.master_file});
}

void SeriesRun::accept(const FramePtr& frame) {
    if (!std::exchange(has_frames_, true) && frame->negative_marks && !live_->header->limits.underload)
        leave_out_negative_pixels();
    findings_.admit(frame, *plan_);
    if (saxs_) saxs_->expect(frame->id);
    if (!frame->remark.empty()) warn(frame->id, frame->remark);
    {
        const std::lock_guard lock{mutex_};
        ++report_.received;
    }
    // The ticket keeps this series from finishing, and so from being destroyed, until the result is handed on.
    const std::shared_ptr<beam::Accumulator> sums = beam_.admit(*plan_);
    const auto parcel = tomography_ ? tomography_->expect(frame->id, scan_point(*live_->header, *frame)) : nullptr;
    const auto done = [this, live = live_, plan = plan_, frame, parcel, ticket = analyses_.add()](FrameResult result) {
        if (parcel) tomography_->add(*parcel, result.outcome, *plan);
        take(live, plan, frame, std::move(result));
    };
    const auto refused = [this, live = live_, plan = plan_, frame, sums, parcel] {
        if (sums) beam_.withdraw(sums);
        if (parcel) tomography_->add(*parcel, Outcome::skipped, *plan);
        skip(live, plan, *frame);
    };
    const auto behind = [this, refused] {
        warn_of_skipping();
        refused();
    };
    const FrameContext context{sums.get(), sweep_ ? sweep_->model() : nullptr, &parts_.beam.fft,
                               parcel ? &parcel->rows : nullptr};
    if (frame->message.size() > plan_->inputs.settings->input.max_message_bytes) {
        warn(frame->id, "its message is larger than input.max_message_MB, so it is not analysed");
        return refused();
    }
    if (!parts_.workers.try_submit({plan_, frame, context, done, &analysis_given_up_, sums, behind})) behind();
}

void SeriesRun::warn_of_skipping() {
    parts_.problems.warn("analysis behind",
                         fmt::format("series {}: the analysis is behind, and frames are {}", announced_->key.id,
                                     parts_.writer != nullptr ? "saved without it" : "skipped"));
}

void SeriesRun::skip(const LiveSeriesPtr& live, const PlanPtr& plan, const Frame& frame) {
    const auto skipped = std::make_shared<FrameResult>(FrameResult{frame.id, Outcome::skipped});
    note(*skipped);
    findings_.take(*skipped, *plan, live);
    parts_.publisher.result(live, skipped);
    accumulate(skipped, plan, frame);
}

void SeriesRun::refuse(const Frame& frame, Refusal refusal, const std::string& reason) {
    const bool kept = files_ && frame.message.size() > 0;
    if (kept) files_->keep_aside(frame.message, fmt::format("frame {}: {}", frame.id, reason));
    warn(frame.id, kept ? reason + "; its bytes are kept aside" : reason);
    if (refusal == Refusal::unusable) {
        const auto corrupt = std::make_shared<FrameResult>(FrameResult{frame.id, Outcome::corrupt, reason});
        findings_.take(*corrupt, *plan_, live_);
        parts_.publisher.result(live_, corrupt);
        accumulate(corrupt, plan_, frame);
    }
    const std::lock_guard lock{mutex_};
    report_.kept_aside += kept ? 1 : 0;
    report_.duplicates += refusal == Refusal::duplicate ? 1 : 0;
    if (refusal != Refusal::unusable) return;
    ++report_.received;
    unusable_.insert(frame.id);
}

void SeriesRun::leave_out_negative_pixels() {
    SeriesHeader observed = *announced_;
    observed.limits.underload = 0;
    const SeriesSetup setup = parts_.setups.begin(plan_->inputs.settings, observed);
    use(setup);
    if (files_) files_->note_limits(setup.header->limits);
    const std::lock_guard lock{mutex_};
    observed_ = std::make_shared<const SeriesHeader>(std::move(observed));
}

void SeriesRun::change(const SeriesSetup& setup) {
    use(setup);
    const std::lock_guard lock{mutex_};
    ++changes_;
}

void SeriesRun::use(const SeriesSetup& setup) {
    const auto live = std::make_shared<const LiveSeries>(
        LiveSeries{setup.header, findings_.use(*setup.plan), live_->ordinal, run_id_});
    parts_.publisher.change(live);
    beam_.change(setup.plan->inputs.geometry);
    if (sweep_) sweep_->use(setup.plan);
    if (tomography_) tomography_->use(setup.plan);
    const std::lock_guard lock{mutex_};
    if (!tomography_ && setup.plan->has<TomographyStage>() && !plan_->has<TomographyStage>()) {
        report_.warnings.emplace_back("there are no slices: tomography begins with the next series");
    }
    plan_ = setup.plan;
    live_ = live;
}

void SeriesRun::keep_extra(const RawMessage& message, const std::string& kind) {
    if (files_) files_->keep_extra(message, kind);
}

void SeriesRun::take(const LiveSeriesPtr& live, const PlanPtr& plan, const FramePtr& frame, FrameResult result) {
    if (result.outcome == Outcome::skipped && !parts_.workers.skipping()) warn_of_skipping();
    note(result);
    findings_.take(result, *plan, live);
    const auto shared = std::make_shared<const FrameResult>(std::move(result));
    parts_.publisher.result(live, shared);
    if (shared->outcome == Outcome::analysed) {
        if (!parts_.workers.behind() && !frame->message.proxy) parts_.publisher.offer_preview(live, frame, shared);
        const std::lock_guard lock{mutex_};
        latest_ = shared;
    }
    if (files_) files_->write(shared);
    accumulate(shared, plan, *frame);
}

void SeriesRun::accumulate(const ResultPtr& result, const PlanPtr& plan, const Frame& frame) {
    if (sweep_) sweep_->add(*result);
    if (!saxs_) return;
    const bool monitored =
        plan->inputs.settings->analysis.saxs.monitor == saxs::MonitorSource::user_data && !result->values.empty();
    saxs_->add({result, plan, frame.real_time_s > 0.0 ? frame.real_time_s : announced_->count_time_s,
                monitored ? frame.user_data_json : "", Clock::now()});
}

void SeriesRun::tick() {
    findings_.tick();
    if (saxs_) saxs_->tick();
    if (tomography_) tomography_->tick();
}

void SeriesRun::note(const FrameResult& result) {
    if (!result.error.empty()) warn(result.frame_id, result.error);
    const std::lock_guard lock{mutex_};
    if (result.outcome == Outcome::analysed) {
        ++report_.analysed;
        summary_.add(result);
    } else if (result.outcome == Outcome::corrupt) {
        unusable_.insert(result.frame_id);
    } else {
        ++report_.skipped;
    }
}

void SeriesRun::warn(uint64_t frame_id, const std::string& text) {
    const std::string warning = fmt::format("frame {}: {}", frame_id, text);
    parts_.problems.warn("frame", fmt::format("series {}, {}", report_.key.id, warning));
    const std::lock_guard lock{mutex_};
    if (++frame_warnings_ <= most_frame_warnings) report_.warnings.push_back(warning);
}

void SeriesRun::hear_end() {
    if (drops_) parts_.drop_counter->series_ends(*drops_);
}

void SeriesRun::close(Tally tally) {
    hear_end();
    end_note_ = tally.end_note;
    closed_ = Clock::now();
    rows_ = tally.arrived.end();
    absent_ = announced_->frame_count.value_or(rows_) - tally.arrived.size();
    const std::optional<std::string> hint = second_consumer_hint(tally.arrived);
    if (hint) parts_.problems.warn("second consumer", fmt::format("series {}: {}", announced_->key.id, *hint));
    {
        const std::lock_guard lock{mutex_};
        receiving_ = false;
        if (tally.count) report_.expected = std::max(*tally.count, rows_);
        std::ranges::move(tally.remarks, std::back_inserter(report_.warnings));
        end_is_known_ = report_.expected || (tally.ended && !tally.aborted);
        report_.missing = tally.usable.gaps(report_.expected.value_or(rows_));
        report_.aborted = tally.aborted;
        if (!end_is_known_ && !tally.aborted) {
            report_.warnings.emplace_back("it had neither a frame count nor an end message");
        }
        if (hint) report_.warnings.push_back(*hint);
    }
    findings_.close(tally.arrived);
    if (saxs_) saxs_->close();
    parts_.closed(shared_from_this());
}

void SeriesRun::store() {
    if (!files_) return;
    findings_.wait_for_veto();
    files_->store(rows_);
    // Usually the last master follows at once, and one is enough.
    const bool more_to_do =
        beam_.has_sums() || parts_.workers.behind() || (sweep_ && sweep_->report()) || saxs_ || tomography_;
    if (!more_to_do && analyses_.wait_for(std::chrono::milliseconds{100})) return;
    files_->write_interim_master(report());
    announce_stored(report());
}

// A series closes with its last frame, and its end usually follows at once. It can also be minutes away.
void SeriesRun::await_end() {
    constexpr std::chrono::milliseconds longest_wait{100};
    if (!files_) {
        end_note_->take(closed_, [](const RawMessage& /*end*/) {});
        return;
    }
    const bool live = parts_.patience != Veto::Patience::endless;
    files_->note_end(end_note_->take(live ? closed_ + longest_wait : closed_, files_->place_for_late_end()));
}

void SeriesRun::account_for_drops(SeriesReport& report) const {
    if (!drops_) return;
    const DropCounter& counter = *parts_.drop_counter;
    // Without a frame count, frames that were dropped at the end leave no gap.
    const bool all_came = report.expected && absent_ == 0;
    const DropCounter::Count dropped = all_came ? counter.count(*drops_) : counter.wait_for_final(*drops_);
    report.detector_dropped = dropped.final ? dropped.frames : std::nullopt;
    if (all_came) return;
    if (dropped.frames > 0U) report.verdict = Verdict::incomplete;
    if (const auto account = account_for(absent_, dropped)) report.warnings.push_back(*account);
}

ProposalPtr SeriesRun::finish(const std::atomic<bool>& input_stalled) {
    while (!analyses_.wait_for(std::chrono::milliseconds{500})) {
        if (input_stalled) analysis_given_up_ = true;
    }
    const std::vector<std::string> of_sweep = sweep_ ? sweep_->finish(input_stalled) : std::vector<std::string>{};
    std::vector<SeriesResult> of_series = findings_.conclude();
    const std::optional<saxs::Reduced> average = saxs_ ? saxs_->finish(input_stalled) : std::nullopt;
    if (tomography_) std::ranges::move(tomography_->finish(input_stalled), std::back_inserter(of_series));
    SeriesReport last = report();
    if (average) std::ranges::move(results_of(*average), std::back_inserter(of_series));
    if (average && files_) std::ranges::move(files_->export_average(*average), std::back_inserter(last.warnings));
    last.warnings.insert(last.warnings.end(), of_sweep.begin(), of_sweep.end());
    last.verdict = last.missing.empty() && end_is_known_ ? Verdict::complete : Verdict::incomplete;
    account_for_drops(last);
    ProposalPtr found;
    try {
        found = beam_.propose();
        if (beam_.crowded_out()) fail("those of earlier series were still being worked out");
    } catch (const std::exception& error) {
        last.warnings.push_back(fmt::format("there are no proposals for the beam: {}", error.what()));
    }
    if (found) {
        last.beam = report_of(found->proposal);
        std::ranges::move(results_of(found->proposal), std::back_inserter(of_series));
    }
    await_end();
    if (files_) files_->close(last, of_series);
    log::write(last.verdict == Verdict::complete ? log::Level::info : log::Level::error,
               fmt::format("series {} is {}{}{}", last.key.id, summarise(last), last.master_file.empty() ? "" : "; ",
                           last.master_file));
    announce_stored(last);
    const std::lock_guard lock{mutex_};
    report_ = std::move(last);
    return found;
}

void SeriesRun::publish_end() const {
    parts_.publisher.end(live_, report());
}

SeriesReport SeriesRun::report() const {
    const std::lock_guard lock{mutex_};
    SeriesReport now = report_;
    if (now.verdict) return now;
    now.unusable = unusable_.ranges();
    now.missing = unite(std::move(now.missing), now.unusable);
    if (frame_warnings_ > most_frame_warnings) {
        now.warnings.push_back(fmt::format("and {} more about single frames", frame_warnings_ - most_frame_warnings));
    }
    if (changes_ > 0) {
        now.warnings.push_back(
            fmt::format("the settings changed {} time{} during it; the master records the geometry and the mask of its "
                        "start, and /entry/image/settings_version the settings of each frame",
                        changes_, changes_ == 1 ? "" : "s"));
    }
    summary_.describe(now);
    findings_.describe(now);
    if (sweep_) now.sweep = sweep_->report();
    if (saxs_) {
        now.saxs = saxs_->report();
        std::ranges::move(saxs_->warnings(), std::back_inserter(now.warnings));
    }
    if (tomography_) {
        now.tomography = std::make_shared<const tomography::Report>(tomography_->report());
        std::ranges::move(tomography_->warnings(), std::back_inserter(now.warnings));
    }
    if (files_) files_->describe(now);
    if (drops_ && receiving_) now.detector_dropped = parts_.drop_counter->count(*drops_).frames;
    return now;
}

SeriesStatus SeriesRun::status() const {
    SeriesReport now = report();
    const std::lock_guard lock{mutex_};
    const auto phase = receiving_ ? SeriesStatus::Phase::receiving : SeriesStatus::Phase::closing;
    return {std::move(now), phase, announced_->name, latest_, summary_.mean_stage_time_s()};
}

bool SeriesRun::receiving() const {
    const std::lock_guard lock{mutex_};
    return receiving_;
}

uint64_t SeriesRun::ordinal() const {
    const std::lock_guard lock{mutex_};
    return live_->ordinal;
}

HeaderPtr SeriesRun::observed() const {
    const std::lock_guard lock{mutex_};
    return observed_;
}

PlanPtr SeriesRun::plan() const {
    const std::lock_guard lock{mutex_};
    return plan_;
}

}  // namespace beambroker
