#include "broker/series/series_run.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "writer/series_writer.hpp"

namespace beambroker {
namespace {

constexpr size_t most_frame_warnings = 20;

const VetoSettings& veto_of(const Plan& plan) {
    return plan.inputs.settings->veto;
}

/// A blank frame of such a series is still part of its data.
bool needs_every_frame(const SeriesHeader& header) {
    return motion_of(header) != Motion::stills || header.scan_plan || header.nxtomo;
}

}  // namespace

SeriesRun::SeriesRun(Dependencies uses, Registration& registration, HeaderPtr announced, const SeriesSetup& setup,
                     uint64_t ordinal)
    : uses_{std::move(uses)},
      announced_{std::move(announced)},
      run_id_{registration.run_id},
      ordinal_{ordinal},
      drops_{registration.drops},
      veto_{needs_every_frame(*setup.header),
            uses_.live,
            {[this](const FramePtr& frame) {
                 if (files_) files_->write(frame);
             },
             [this](const FramePtr& frame) {
                 if (files_) files_->write_vetoed(frame);
             }}},
      plan_{setup.plan},
      live_{live_series(setup)},
      context_{context_for(registration)} {
    report_ = techniques_of(*plan_->inputs.settings).blank_report();
    const HeaderPtr& header = setup.header;
    report_.key = header->key;
    report_.run_id = run_id_;
    report_.expected = header->frame_count;
    report_.warnings = header->warnings;
    report_.warnings.insert(report_.warnings.end(), plan_->warnings.begin(), plan_->warnings.end());
    if (const auto warning = veto_.warning(*plan_->layout, veto_of(*plan_))) report_.warnings.push_back(*warning);
    if (uses_.writer == nullptr && registration.writer_turned_off)
        report_.warnings.emplace_back("nothing is saved, as it was prepared");
    log::info("series {} starts: {} frames of {} x {} pixels", header->key.id,
              header->frame_count ? std::to_string(*header->frame_count) : "an unstated number of", header->width,
              header->height);
    for (const std::string& warning : report_.warnings) log::warning("series {}: {}", header->key.id, warning);

    if (uses_.writer != nullptr) open_files(registration);
    uses_.publisher.start(live_);
    analyses_.begin(context_, plan_);
}

SeriesRun::~SeriesRun() = default;

LiveSeriesPtr SeriesRun::live_series(const SeriesSetup& setup) const {
    return std::make_shared<const LiveSeries>(
        LiveSeries{setup.header, veto_.extend(setup.plan->layout, veto_of(*setup.plan)), ordinal_, run_id_});
}

SeriesContext SeriesRun::context_for(const Registration& registration) {
    const auto write = [this]<class Results>(Results&& results) {
        if (files_) files_->write(std::forward<Results>(results));
    };
    return {
        .header = live_->header,
        .run_id = run_id_,
        .prepared_name = registration.preparation.name,
        .prepared = registration.preparation.of_techniques,
        .live = uses_.live,
        .executor = uses_.executor,
        .fallbacks = uses_.fallbacks,
        .fft = uses_.fft,
        .given_up = analysis_given_up_,
        .publish = [this, live = live_](LivePart part) { uses_.publisher.part(live, std::move(part)); },
        .announce = [this](const std::string& name) { announce({.kind = Event::Kind::milestone, .milestone = name}); },
        .frame_reader = [this] { return files_ ? files_->frame_reader() : nullptr; },
        .replace_result = write,
        .add_columns =
            [this](std::vector<ResultPtr> rows) {
                if (files_) files_->amend(std::move(rows));
            },
        .add_reflections = write};
}

void SeriesRun::open_files(Registration& registration) {
    using enum Event::Kind;
    const SeriesWriter::Listener listener{
        [this](FlushCount count) {
            announce({.kind = flushed, .flushed = count.frames, .flushed_below = count.below});
        },
        [this](const Path& file, Range rows) { announce({.kind = file_closed, .file = file, .rows = rows}); }};
    files_ = std::make_unique<SeriesWriter>(
        *uses_.writer, live_->header, *plan_->inputs.settings, live_->layout,
        SeriesWriter::Agreed{registration.preparation.access, std::move(registration.reservation)}, listener);
}

void SeriesRun::announce(Event event) const {
    event.run_id = run_id_;
    event.series_id = announced_->key.id;
    uses_.events.add(std::move(event));
}

void SeriesRun::announce_stored(const SeriesReport& report) {
    if (!report.stored || std::exchange(stored_announced_, true)) return;
    announce({.kind = Event::Kind::stored, .file = report.master_file});
}

void SeriesRun::accept(const FramePtr& frame) {
    if (!std::exchange(has_frames_, true) && frame->negative_marks.any() && !live_->header->limits.underload)
        leave_out(frame->negative_marks);
    veto_.admit(frame, *plan_->layout, veto_of(*plan_), Clock::now());
    if (!frame->remark.empty()) warn(frame->id, frame->remark);
    {
        const std::lock_guard lock{mutex_};
        ++report_.received;
    }
    FrameContext context{&uses_.fft};
    analyses_.each([&](SeriesAnalysis& analysis) { analysis.admit(*frame, *plan_, context); });
    // The ticket keeps this series from finishing, and so from being destroyed, until the result is handed on.
    const auto done = [this, live = live_, plan = plan_, frame, context, ticket = jobs_.add()](FrameResult result) {
        if (result.outcome == Outcome::skipped && !uses_.executor.skipping()) warn_of_skipping();
        note(result);
        hand_on(std::move(result), {*frame, plan, context}, live, frame);
    };
    const auto refused = [this, live = live_, plan = plan_, frame, context] {
        FrameResult skipped{frame->id, Outcome::skipped};
        note(skipped);
        hand_on(std::move(skipped), {*frame, plan, context}, live, nullptr);
    };
    const auto behind = [this, refused] {
        warn_of_skipping();
        refused();
    };
    if (frame->message.size() > plan_->inputs.settings->input.max_message_bytes) {
        warn(frame->id, "its message is larger than input.max_message_MB, so it is not analysed");
        return refused();
    }
    if (!uses_.executor.try_submit({plan_, frame, context, done, &analysis_given_up_, behind})) behind();
}

void SeriesRun::warn_of_skipping() {
    uses_.problems.warn("analysis behind",
                        fmt::format("series {}: the analysis is behind, and frames are {}", announced_->key.id,
                                    uses_.writer != nullptr ? "saved without it" : "skipped"));
}

void SeriesRun::refuse(const Frame& frame, Refusal refusal, const std::string& reason) {
    const bool kept = files_ && frame.message.size() > 0;
    if (kept) files_->keep_aside(frame.message, fmt::format("frame {}: {}", frame.id, reason));
    warn(frame.id, kept ? reason + "; its bytes are kept aside" : reason);
    if (refusal == Refusal::unusable) {
        hand_on({frame.id, Outcome::corrupt, reason}, {frame, plan_, {}}, live_, nullptr);
    }
    const std::lock_guard lock{mutex_};
    report_.kept_aside += kept ? 1 : 0;
    report_.duplicates += refusal == Refusal::duplicate ? 1 : 0;
    if (refusal != Refusal::unusable) return;
    ++report_.received;
    unusable_.insert(frame.id);
}

void SeriesRun::leave_out(const NegativeMarks& marks) {
    SeriesHeader observed = *announced_;
    observed.leave_out(marks);
    const SeriesSetup setup = uses_.setups.begin(plan_->inputs.settings, observed);
    use(setup);
    if (files_) files_->note_marks(marks);
    const std::lock_guard lock{mutex_};
    observed_ = std::make_shared<const SeriesHeader>(std::move(observed));
}

void SeriesRun::change(const SeriesSetup& setup) {
    use(setup);
    const std::lock_guard lock{mutex_};
    ++changes_;
}

void SeriesRun::use(const SeriesSetup& setup) {
    const LiveSeriesPtr live = live_series(setup);
    uses_.publisher.change(live);
    analyses_.each([&](SeriesAnalysis& analysis) { analysis.change(setup.plan); });
    const std::lock_guard lock{mutex_};
    plan_ = setup.plan;
    live_ = live;
}

void SeriesRun::keep_extra(const RawMessage& message, const std::string& kind) {
    if (files_) files_->keep_extra(message, kind);
}

void SeriesRun::hand_on(FrameResult result, const FrameRecord& record, const LiveSeriesPtr& live,
                        const FramePtr& from_worker) {
    veto_.judge(result, live->layout, veto_of(*record.plan), Clock::now());
    analyses_.each([&](SeriesAnalysis& analysis) { analysis.take(result, record); });
    for (ColumnId id = 0; id < result.values.size(); ++id) {
        if (const Column& column = result.layout->columns[id]; !column.stored && !column.live) result.values[id] = {};
    }
    const auto shared = std::make_shared<const FrameResult>(std::move(result));
    uses_.publisher.result(live, shared);
    if (shared->outcome == Outcome::analysed) {
        if (!uses_.executor.behind() && !from_worker->message.proxy)
            uses_.publisher.offer_preview(live, from_worker, shared);
        const std::lock_guard lock{mutex_};
        latest_ = shared;
    }
    if (files_ && from_worker) files_->write(shared);
    analyses_.each([&](SeriesAnalysis& analysis) { analysis.take_written(shared, record); });
}

void SeriesRun::tick() {
    veto_.tick(Clock::now());
    analyses_.each([&](SeriesAnalysis& analysis) { analysis.tick(); });
}

void SeriesRun::note(const FrameResult& result) {
    if (!result.error.empty()) warn(result.frame_id, result.error);
    const std::lock_guard lock{mutex_};
    if (result.outcome == Outcome::analysed) {
        ++report_.analysed;
        stage_times_.add(result);
    } else if (result.outcome == Outcome::corrupt) {
        unusable_.insert(result.frame_id);
    } else {
        ++report_.skipped;
    }
}

void SeriesRun::warn(uint64_t frame_id, const std::string& text) {
    const std::string warning = fmt::format("frame {}: {}", frame_id, text);
    uses_.problems.warn("frame", fmt::format("series {}, {}", report_.key.id, warning));
    const std::lock_guard lock{mutex_};
    if (++frame_warnings_ <= most_frame_warnings) report_.warnings.push_back(warning);
}

void SeriesRun::hear_end() {
    if (drops_) uses_.drop_counter->series_ends(*drops_);
}

void SeriesRun::close(Tally tally) {
    hear_end();
    end_note_ = tally.end_note;
    closed_ = Clock::now();
    rows_ = tally.arrived.end();
    absent_ = announced_->frame_count.value_or(rows_) - tally.arrived.size();
    const std::optional<std::string> hint = second_consumer_hint(tally.arrived);
    if (hint) uses_.problems.warn("second consumer", fmt::format("series {}: {}", announced_->key.id, *hint));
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
    analyses_.each([&](SeriesAnalysis& analysis) { analysis.close(tally.arrived); });
    uses_.closed(shared_from_this());
}

void SeriesRun::store() {
    if (!files_) return;
    veto_.wait_until_none_is_held();
    files_->store(rows_);
    // Usually the last master follows at once, and one is enough.
    const bool more_to_do = uses_.executor.behind() || effort_to_finish() != SeriesAnalysis::Effort::none;
    if (!more_to_do && jobs_.wait_for(std::chrono::milliseconds{100})) return;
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
    files_->note_end(end_note_->take(uses_.live ? closed_ + longest_wait : closed_, files_->place_for_late_end()));
}

void SeriesRun::account_for_drops(SeriesReport& report) const {
    if (!drops_) return;
    const DropCounter& counter = *uses_.drop_counter;
    // Without a frame count, frames that were dropped at the end leave no gap.
    const bool all_came = report.expected && absent_ == 0;
    const DropCounter::Count dropped = all_came ? counter.count(*drops_) : counter.wait_for_final(*drops_);
    report.detector_dropped = dropped.final ? dropped.frames : std::nullopt;
    if (all_came) return;
    if (dropped.frames > 0U) report.verdict = Verdict::incomplete;
    if (const auto account = account_for(absent_, dropped)) report.warnings.push_back(*account);
}

SeriesAnalysis::Effort SeriesRun::effort_to_finish() const {
    auto most = SeriesAnalysis::Effort::none;
    analyses_.each([&](SeriesAnalysis& analysis) { most = std::max(most, analysis.effort_to_finish()); });
    return most;
}

void SeriesRun::finish(const std::atomic<bool>& input_stalled) {
    while (!jobs_.wait_for(std::chrono::milliseconds{500})) {
        if (input_stalled) analysis_given_up_ = true;
    }
    std::vector<SeriesResult> of_series;
    analyses_.each([&](SeriesAnalysis& analysis) {
        std::ranges::move(analysis.finish(input_stalled), std::back_inserter(of_series));
    });
    SeriesReport last = report();
    std::ranges::copy(std::exchange(last.values, {}), std::back_inserter(of_series));
    std::ranges::copy_if(of_series, std::back_inserter(last.values),
                         [](const SeriesResult& result) { return result.stored && result.is_number(); });
    last.verdict = last.missing.empty() && end_is_known_ ? Verdict::complete : Verdict::incomplete;
    account_for_drops(last);
    await_end();
    if (files_) files_->close(last, of_series);
    log::write(last.verdict == Verdict::complete ? log::Level::info : log::Level::error,
               fmt::format("series {} is {}{}{}", last.key.id, summarise(last), last.master_file.empty() ? "" : "; ",
                           last.master_file));
    announce_stored(last);
    const std::lock_guard lock{mutex_};
    report_ = std::move(last);
}

void SeriesRun::publish_end() const {
    uses_.publisher.end(live_, report());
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
    now.veto = veto_.report();
    analyses_.describe(now);
    if (files_) files_->describe(now);
    if (drops_ && receiving_) now.detector_dropped = uses_.drop_counter->count(*drops_).frames;
    return now;
}

SeriesStatus SeriesRun::status() const {
    SeriesReport now = report();
    const std::lock_guard lock{mutex_};
    const auto phase = receiving_ ? SeriesStatus::Phase::receiving : SeriesStatus::Phase::closing;
    return {std::move(now), phase, announced_->name, latest_, stage_times_.means_s()};
}

bool SeriesRun::receiving() const {
    const std::lock_guard lock{mutex_};
    return receiving_;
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
