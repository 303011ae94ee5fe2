#include "broker/series/analysis_account.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/scan_plan.hpp"

namespace beambroker {
namespace {

namespace requests = link::to_series;
namespace news = link::from_series;

constexpr size_t most_command_bytes = 64'000'000;
constexpr size_t most_reasons = 1000;
constexpr size_t most_settling = 256;
// Of the processes that have ended while a series was open, without a frame to blame.
constexpr int faults_for_per_frame_only = 4;
constexpr int most_faults = 8;
constexpr double forgiven_after_s = 60;

/// No analysis needs more of them than the mask, which is shared by itself.
Bytes without_arrays(SeriesRecord record) {
    SeriesHeader header = *record.header;
    header.countrate_table = nullptr;
    header.countrate_pairs = nullptr;
    header.calibration.gain_ADU_per_keV = header.calibration.pedestal_ADU = nullptr;
    for (Channel& channel : header.channels) channel = {channel.name, channel.threshold_eV};
    record.header = std::make_shared<const SeriesHeader>(std::move(header));
    record.settings_json.clear();
    return encode_record(record);
}

}  // namespace

std::shared_ptr<AnalysisAccount> AnalysisAccount::open(AnalysisProcess& process, news::Description prepared) {
    auto account = std::make_shared<AnalysisAccount>(process, std::move(prepared));
    account->number_ = process.add(account);
    return account;
}

void AnalysisAccount::declare(const std::string& run_id, const std::string& name, const std::string& request_json,
                              const SettingsPtr& settings) {
    const std::lock_guard lock{mutex_};
    if (declared_) return;
    declared_ = {run_id, name, request_json};
    declared_settings_ = settings;
    process_.wake();
}

void AnalysisAccount::withdraw() {
    const std::lock_guard lock{mutex_};
    withdrawn_ = true;
    process_.wake();
}

void AnalysisAccount::begin(SeriesRecord record, bool saved, Stretch first, Listener listener) {
    {
        const std::lock_guard lock{listener_mutex_};
        listener_ = std::move(listener);
    }
    const std::lock_guard lock{mutex_};
    record_ = std::move(record);
    saved_ = saved;
    if (!saved) files_.emplace();
    stretches_.push_back({std::move(first)});
    process_.wake();
}

void AnalysisAccount::change(Stretch stretch) {
    const std::lock_guard lock{mutex_};
    stretches_.push_back({std::move(stretch)});
    process_.wake();
}

void AnalysisAccount::command(const std::string& name, const std::string& arguments_json) {
    const std::lock_guard lock{mutex_};
    const size_t bytes = arguments_json.size() + sizeof(requests::Command);
    if (command_bytes_ + bytes > most_command_bytes)
        fail("a series takes at most {} MB of commands", most_command_bytes / 1'000'000);
    command_bytes_ += bytes;
    commands_.push_back({name, arguments_json, next_frame_});
    process_.wake();
}

void AnalysisAccount::name(const std::optional<SeriesPaths>& paths) {
    const std::lock_guard lock{mutex_};
    if (!files_) {
        files_ = {paths};
    } else if (paths && !files_->paths) {
        warnings_.emplace_back(
            "the results are not saved, since its files could not be created at first; `process` makes them again");
    }
    process_.wake();
}

void AnalysisAccount::discard_results() {
    const std::lock_guard lock{mutex_};
    if (!std::exchange(discard_, true)) process_.wake();
}

void AnalysisAccount::close(const RangeSet& arrived) {
    const std::lock_guard lock{mutex_};
    closed_ = {arrived.ranges()};
    last_progress_ = Clock::now();
    catch_up_until_ = Clock::now() + from_seconds(stretches_.back().settings->catch_up_s);
    process_.wake();
}

void AnalysisAccount::stored(uint64_t rows, std::vector<Range> missing) {
    const std::lock_guard lock{mutex_};
    stored_ = {rows, std::move(missing)};
    process_.wake();
    process_.wake_catch_up();
}

// What the process is told

AnalysisAccount::Step AnalysisAccount::next_step() {
    const auto plainly = [](link::ToSeries request) -> Step {
        return [kept = std::move(request)](link::Sharer&) { return kept; };
    };
    const auto is_news = [](bool holds, bool& told) { return holds && !std::exchange(told, true); };
    if (withdrawn_) return is_news(told_.declared, told_.withdrawn) ? plainly(requests::Release{}) : nullptr;
    // One that is over needs no later process.
    if (!declared_ || (!told_.declared && (abandoned_ || result_groups_))) return nullptr;
    if (is_news(true, told_.declared)) {
        return [request = *declared_, settings = declared_settings_](link::Sharer& sharer) mutable {
            request.settings = sharer.share(settings);
            return request;
        };
    }
    if (told_.commands < commands_.size()) return plainly(commands_[told_.commands++]);
    if (!record_) return nullptr;
    if (is_news(true, told_.opened)) {
        RangeSet resumable;
        for (const auto& [first, last] : analysed_.ranges()) {
            for (uint64_t id = first; id <= last; ++id) {
                if (owed_.contains(id)) resumable.insert(id);
            }
        }
        return [record = *record_,
                request = requests::Open{{}, 0, saved_, was_resumed_, resumable.ranges(), per_frame_only_}](
                   link::Sharer& sharer) mutable {
            request.record = without_arrays(record);
            request.mask = sharer.share(record.header->channels.front().mask);
            request.calibration = sharer.share(record.header->calibration);
            return request;
        };
    }
    if (told_.stretches < stretches_.size()) {
        return [stretch = Stretch{stretches_[told_.stretches++]}](link::Sharer& sharer) {
            return requests::Change{sharer.share(stretch.settings),
                                    stretch.marks ? std::optional{*stretch.marks} : std::nullopt, stretch.veto_column};
        };
    }
    if (is_news(files_.has_value(), told_.named)) return plainly(*files_);
    if (is_news(given_up_, told_.given_up)) return plainly(requests::GiveUp{});
    if (is_news(discard_, told_.discard)) return plainly(requests::Discard{});
    if (abandoned_ || !is_drained()) return nullptr;
    if (is_news(closed_.has_value(), told_.closed)) return plainly(*closed_);
    // If it were finished beside a suspect frame, the blame for another fault would not be clear.
    if (is_news(stored_ && files_ && !process_.feed().has_suspects(), told_.finish))
        return plainly(requests::Finish{stored_->rows, stored_->missing, unusable_.ranges(), vetoed_.ranges()});
    return nullptr;
}

void AnalysisAccount::sync(AnalysisLink& process, uint64_t number) {
    for (;;) {
        std::unique_lock lock{mutex_};
        if (told_.epoch != process.epoch) told_ = {process.epoch};
        const Step step = next_step();
        lock.unlock();
        if (!step) return;
        process.channel.send(link::Numbered<link::ToSeries>{number, step(process.sharer)});
    }
}

// Frames

size_t AnalysisAccount::stretch_of(uint64_t frame_id) const {
    size_t index = stretches_.size() - 1;
    while (index > 0 && !stretches_[index].frames.contains(frame_id)) --index;
    return index;
}

AnalysisJob AnalysisAccount::job_for(FramePtr frame, size_t stretch) {
    return {shared_from_this(), std::move(frame), {.series = number_, .stretch = stretch}};
}

void AnalysisAccount::add(const FramePtr& frame) {
    std::unique_lock lock{mutex_};
    stretches_.back().frames.insert(frame->id);
    next_frame_ = std::max(next_frame_, frame->id + 1);
    ++busy_;
    const size_t stretch = stretches_.size() - 1;
    const bool is_wanted = !given_up_;
    lock.unlock();
    if (!is_wanted || !process_.feed().try_submit(job_for(frame, stretch))) owe(frame->id, true);
}

void AnalysisAccount::add_stored(uint64_t frame_id, bool vetoed) {
    const std::lock_guard lock{mutex_};
    from_files_ = true;
    (vetoed ? vetoed_ : owed_).insert(frame_id);
}

void AnalysisAccount::give_outcome(uint64_t frame_id, Outcome outcome, const std::string& reason) {
    (outcome == Outcome::corrupt ? unusable_ : outcome == Outcome::failed ? fatal_ : too_large_).insert(frame_id);
    if (outcome == Outcome::corrupt) skipped_.erase(frame_id);
    if (!reason.empty() && reasons_.size() < most_reasons) reasons_.emplace(frame_id, reason);
}

void AnalysisAccount::add_without_analysis(uint64_t frame_id, Outcome outcome, const std::string& reason) {
    {
        const std::lock_guard lock{mutex_};
        stretches_.back().frames.insert(frame_id);
        give_outcome(frame_id, outcome, reason);
    }
    owe(frame_id, false);
}

void AnalysisAccount::owe(uint64_t frame_id, bool was_busy) {
    std::unique_lock lock{mutex_};
    const bool is_first = !announced_.contains(frame_id) && !unusable_.contains(frame_id) && skipped_.insert(frame_id);
    const Stretch stretch = stretches_[stretch_of(frame_id)];
    lock.unlock();
    if (is_first) with_listener([&](const Listener& listener) { listener.passed_over(frame_id, stretch); });
    lock.lock();
    owed_.insert(frame_id);
    busy_ -= was_busy ? 1 : 0;
    process_.wake_catch_up();
}

void AnalysisAccount::returned(const AnalysisJob& job) {
    if (job.request.outcome != Outcome::analysed) {
        const std::lock_guard lock{mutex_};
        --settling_;
    }
    owe(job.frame->id, true);
}

void AnalysisAccount::proved_fatal(const AnalysisJob& job, const std::string& reason) {
    {
        const std::lock_guard lock{mutex_};
        give_outcome(job.frame->id, Outcome::failed, reason);
        // Both are explained, unless it is so with every frame.
        if (std::exchange(progressed_, false)) faults_ = std::max(faults_, 1) - 2;
    }
    owe(job.frame->id, true);
}

bool AnalysisAccount::may_analyse_late() const {
    return !given_up_ &&
           (from_files_ || (stretches_.back().settings->catch_up_s > 0 && Clock::now() < catch_up_until_));
}

bool AnalysisAccount::catch_up() {
    std::unique_lock lock{mutex_};
    if (owed_.size() == 0 || !files_ || (resuming_ && !abandoned_) || settling_ >= most_settling) return false;
    const uint64_t id = owed_.front();
    const bool is_on_disk = files_->paths && (process_.is_live() || from_files_) && !unusable_.contains(id);
    const bool analyses = is_on_disk && may_analyse_late() && !fatal_.contains(id) && !too_large_.contains(id);
    const bool checks = is_on_disk && !analyses && !announced_.contains(id);
    const bool reads = analyses || (is_on_disk && checks_);
    const bool may_yet_be_written = !stored_ && !vetoed_.contains(id);
    if (reads && !reader_) reader_ = stored_frames(*record_, *files_->paths);
    // Whatever it is, an analysis that would read it back by itself must not take it for a frame of another role.
    Frame frame{
        .series = record_->header->key, .id = id, .role = saved_ ? std::optional{FrameRole::invalid} : std::nullopt};
    lock.unlock();
    if (analyses && !process_.feed().has_room_for_late()) return false;

    bool is_read = false;
    std::optional<std::string> defect;
    try {
        std::optional<Frame> read = reads ? reader_(id) : std::nullopt;
        if (reads && !read && may_yet_be_written) return false;
        if (read) frame = std::move(*read);
        if (read && checks) decode_chunk(frame.images.front().chunk.view, frame.images.front().format());
        is_read = read.has_value();
    } catch (const CorruptChunk& error) {
        defect = error.what();
    } catch (const std::exception& error) {
        log::debug("frame {} could not be read back: {}", id, error.what());
    }

    lock.lock();
    // A process may have ended meanwhile, whose successor may have this frame's result.
    if ((resuming_ && !abandoned_) || !owed_.erase(id)) return true;
    ++busy_;
    if (defect) give_outcome(id, Outcome::corrupt, *defect);
    unchecked_ += is_on_disk && !is_read && !defect && !announced_.contains(id) ? 1 : 0;
    if (!analyses || !is_read) frame.message = {};
    if (!analyses || !is_read) frame.images.clear();
    AnalysisJob job = job_for(std::make_shared<const Frame>(std::move(frame)), stretch_of(id));
    job.request.late = true;
    if (job.frame->images.empty()) {
        job.request.outcome = unusable_.contains(id) ? Outcome::corrupt
                              : fatal_.contains(id)  ? Outcome::failed
                                                     : Outcome::skipped;
        if (const auto reason = reasons_.find(id); reason != reasons_.end()) job.request.error = reason->second;
        ++settling_;
    }
    lock.unlock();
    settle(std::move(job));
    return true;
}

void AnalysisAccount::settle(AnalysisJob job) {
    std::unique_lock lock{mutex_};
    if (!abandoned_) return process_.feed().submit(std::move(job));
    lock.unlock();
    if (job.request.outcome == Outcome::analysed) return returned(job);
    done(job, {0, {job.frame->id, job.request.outcome, job.request.error}, false});
}

void AnalysisAccount::done(const AnalysisJob& job, link::Result answer) {
    const uint64_t id = job.frame->id;
    FrameResult& result = answer.result;
    std::unique_lock lock{mutex_};
    const Stretch stretch = stretches_.at(job.request.stretch);
    result.frame_id = id;
    result.layout = answer.has_layout ? stretches_[job.request.stretch].layout : nullptr;
    if (result.values.size() != (result.layout ? result.layout->columns.size() : 0) ||
        (result.outcome == Outcome::analysed) != (result.layout != nullptr))
        result = {id, Outcome::failed, "the analysis process gave a result that does not fit its plan"};
    const bool is_first = announced_.insert(id);
    if (result.outcome == Outcome::analysed) {
        analysed_.insert(id);
        skipped_.erase(id);
        progressed_ = true;
    } else {
        lost_ += analysed_.erase(id) ? 1 : 0;
        result.outcome == Outcome::corrupt ? give_outcome(id, Outcome::corrupt, {}) : void(skipped_.insert(id));
    }
    lock.unlock();
    bool vetoed = false;
    if (is_first) {
        with_listener([&](const Listener& listener) {
            vetoed = listener.result(std::move(result), job.request.stretch, stretch,
                                     job.request.late ? nullptr : job.frame);
        });
    }
    lock.lock();
    if (vetoed) vetoed_.insert(id);
    settled_.insert(id);
    last_progress_ = Clock::now();
    --busy_;
    settling_ -= job.request.outcome != Outcome::analysed ? 1 : 0;
    if (owed_.size() > 0) process_.wake_catch_up();
    if (!closed_ || !is_drained()) return;
    process_.wake();
    changed_.notify_all();
}

// What the process tells

void AnalysisAccount::note_planned(news::Planned planned) {
    std::unique_lock lock{mutex_};
    Planned& of = stretches_.at(planned.stretch);
    if (of.layout) return;
    const LayoutPtr layout = of.layout = std::make_shared<const ResultLayout>(std::move(planned.layout));
    const Stretch stretch = of;
    lock.unlock();
    with_listener(
        [&](const Listener& listener) { listener.planned(planned.stretch, stretch, layout, planned.warnings); });
}

void AnalysisAccount::hear(link::FromSeries message) {
    if (const auto* broken = std::get_if<news::Broken>(&message)) return abandon(broken->reason);
    std::unique_lock lock{mutex_};
    if (abandoned_) return;
    if (auto* description = std::get_if<news::Description>(&message)) {
        description_ = *description;
    } else if (const auto* resumed = std::get_if<news::Resumed>(&message)) {
        for (const auto& [first, last] : resumed->frames) {
            for (uint64_t id = first; id <= last; ++id) {
                if (owed_.erase(id)) settled_.insert(id);
            }
        }
        resuming_ = false;
        process_.wake();
        process_.wake_catch_up();
    } else if (auto* finished = std::get_if<news::Finished>(&message)) {
        result_groups_ = std::move(finished->result_groups);
        process_.note_finished();
        changed_.notify_all();
    }
    lock.unlock();
    if (auto* planned = std::get_if<news::Planned>(&message)) return note_planned(std::move(*planned));
    with_listener([&](const Listener& listener) { listener.other(std::move(message)); });
}

bool AnalysisAccount::is_finishing() const {
    const std::lock_guard lock{mutex_};
    return told_.finish && !result_groups_ && !abandoned_;
}

void AnalysisAccount::lose(const Death& death) {
    std::unique_lock lock{mutex_};
    const bool was_finishing = std::exchange(told_.finish, false);
    if (!record_ || abandoned_ || result_groups_) return;
    owed_ = RangeSet{unite(owed_.ranges(), std::exchange(settled_, {}).ranges())};
    resuming_ = was_resumed_ = true;
    // While frames still come, there is time for memory to come back; and nothing is to blame for a kill.
    const bool is_overdue = Clock::now() >= catch_up_until_;
    if (death.lived_s > forgiven_after_s && !is_overdue) faults_ = 0;
    const bool may_be_to_blame =
        death.cause == Death::Cause::fault || (death.cause == Death::Cause::no_memory && closed_);
    if (is_overdue || (may_be_to_blame && was_finishing == death.while_finishing)) ++faults_;
    if (faults_ >= faults_for_per_frame_only && !std::exchange(per_frame_only_, true)) {
        warnings_.push_back(fmt::format(
            "the results of the whole series are absent, since the analysis process kept ending: {}", death.reason));
    }
    if (faults_ < most_faults) return;
    warnings_.pop_back();
    lock.unlock();
    abandon(fmt::format("the analysis process kept ending: {}", death.reason));
}

// The end

void AnalysisAccount::give_up() {
    {
        const std::lock_guard lock{mutex_};
        if (std::exchange(given_up_, true)) return;
    }
    process_.feed().withdraw([this](const AnalysisJob& job) {
        return job.client.get() == this && job.request.outcome == Outcome::analysed;
    });
    process_.wake();
}

void AnalysisAccount::abandon(const std::string& reason) {
    std::unique_lock lock{mutex_};
    if (result_groups_ || std::exchange(abandoned_, true)) return;
    given_up_ = discard_ = true;
    description_ = {};
    warnings_.push_back(
        fmt::format("its analysis was given up{}: {}", saved_ ? ", and no results are saved" : "", reason));
    changed_.notify_all();
    lock.unlock();
    note_planned({});  // its start is announced even if it was never planned
    process_.feed().withdraw([this](const AnalysisJob& job) { return job.client.get() == this; }, true);
    process_.wake();
    process_.wake_catch_up();
}

void AnalysisAccount::hurry(Clock::time_point since, double patience_s, const std::string& reason) {
    give_up();
    std::unique_lock lock{mutex_};
    checks_ = checks_ && seconds_since(since) < patience_s / 3;
    // While others are being finished, it may only be waiting for its turn.
    const double still_s = seconds_since(std::max({since, last_progress_, process_.last_finished()}));
    lock.unlock();
    if (still_s >= patience_s) abandon(reason);
}

bool AnalysisAccount::wait_for(std::chrono::milliseconds limit) const {
    std::unique_lock lock{mutex_};
    return changed_.wait_for(lock, limit, [&] { return is_finished(); });
}

std::optional<std::vector<std::string>> AnalysisAccount::result_groups() const {
    const std::lock_guard lock{mutex_};
    return result_groups_;
}

void AnalysisAccount::detach() {
    const std::lock_guard lock{listener_mutex_};
    listener_.reset();
}

bool AnalysisAccount::takes_seconds() const {
    const std::lock_guard lock{mutex_};
    return !is_finished() && (description_.takes_seconds || resuming_ || (owed_.size() > 0 && saved_));
}

void AnalysisAccount::describe(SeriesReport& report) const {
    const std::lock_guard lock{mutex_};
    report.analysed = analysed_.size();
    report.skipped = skipped_.size();
    report.unusable = unusable_.ranges();
    description_.add_to(report);
    report.warnings.insert(report.warnings.end(), warnings_.begin(), warnings_.end());
    if (lost_ > 0 && !abandoned_) {
        report.warnings.push_back(
            fmt::format("the results of {} frames were lost with an analysis process, and could not be made again; "
                        "those of the whole series lack them",
                        lost_));
    }
    if (unchecked_ > 0)
        report.warnings.push_back(fmt::format("{} frames that were not analysed are not known to decode", unchecked_));
}

}  // namespace beambroker
