#include "analysis/crystallography/merge_analysis.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "analysis/crystallography/integrate/integrate.hpp"
#include "analysis/crystallography/merge/report.hpp"
#include "analysis/crystallography/merge/settings.hpp"
#include "core/json.hpp"

namespace beambroker {
namespace {

constexpr std::chrono::milliseconds between_reports{700};

size_t cores_for_merging() {
    return std::clamp<size_t>(std::thread::hardware_concurrency(), 1, 32);
}

/// For the calling thread, and those that it starts.
void give_way_to_frames() {
    constexpr int niceness = 10;
    setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), niceness);
}

merging::MergeOptions merge_options_in(const Plan& plan) {
    return {plan.settings<MergeSettings>().d_min_A, plan.settings<IndexSettings>().space_group};
}

}  // namespace

MergeAnalysis::MergeAnalysis(const SeriesContext& series, PlanPtr plan, merging::NamedDataSets& named)
    : series_{series}, named_{named}, stills_{motion_of(*series.header) == Motion::stills}, plan_{std::move(plan)} {
    change(PlanPtr{plan_});
}

MergeAnalysis::~MergeAnalysis() {
    stop_threads();
}

void MergeAnalysis::stop_threads() {
    {
        const std::lock_guard lock{mutex_};
        stopping_ = true;
    }
    tasks_.wait();
}

bool MergeAnalysis::is_wanted(const Plan& plan) {
    return plan.has<IntegrateStage>() && plan.settings<MergeSettings>().enabled;
}

void MergeAnalysis::change(const PlanPtr& plan) {
    const std::lock_guard lock{mutex_};
    const merging::MergeOptions before = merge_options_in(*std::exchange(plan_, plan));
    const merging::MergeOptions now = merge_options_in(*plan);
    options_changed_ = options_changed_ || before.d_min_A != now.d_min_A || before.space_group != now.space_group;
    if (membership_ || !is_wanted(*plan)) return;
    const std::optional<std::string>& name = plan->settings<MergeSettings>().data_set;
    const auto data_set = name ? named_.open(*name) : std::make_shared<merging::DataSet>();
    if (name) series_.remember(topic, Bytes(name->begin(), name->end()));
    SeriesHeader header = *series_.header;
    header.geometry = plan->inputs.geometry;
    const uint32_t number = data_set->join();
    membership_.emplace(Membership{data_set, number, {header, number, plan->settings<SharedSettings>().spots.gain}});
    report_ = std::make_shared<const Json>(merging::report_of_absence("too few data so far"));
}

std::pair<const MergeAnalysis::Membership*, PlanPtr> MergeAnalysis::membership() const {
    const std::lock_guard lock{mutex_};
    return {is_wanted(*plan_) ? &*membership_ : nullptr, plan_};
}

void MergeAnalysis::take(const FrameResult& result, const FrameRecord& record) {
    if (!is_wanted(*record.plan) || (stills_ && result.reflections.empty())) return;
    std::unique_lock lock{mutex_};
    if (!membership_) return;
    const Membership& member = *membership_;
    lock.unlock();
    if (member.data_set->is_full()) return;
    const auto& settings = record.plan->settings<MergeSettings>();
    const bool has_label = settings.split_by && result.outcome == Outcome::analysed;
    const uint8_t label = has_label ? member.data_set->labels.of(record.frame.user_data_json, *settings.split_by) : 0;
    if (!stills_) {
        if (label == 0) return;
        lock.lock();
        frame_labels_.resize(std::max<size_t>(frame_labels_.size(), result.frame_id + 1));
        frame_labels_[result.frame_id] = label;
        return;
    }
    for (std::span<const Reflection> rest = result.reflections; !rest.empty();) {
        const int32_t lattice = rest.front().crystal;
        const auto end = std::ranges::find_if(rest, [&](const Reflection& one) { return one.crystal != lattice; });
        member.data_set->add(member.corrections.of_still(result.crystals.at(static_cast<size_t>(lattice)).lattice,
                                                         {rest.begin(), end}, label),
                             settings.max_observations);
        rest = {end, rest.end()};
    }
}

void MergeAnalysis::add_whole(const SweepModel& model, std::span<const Reflection> reflections) {
    const auto [member, plan] = membership();
    if (member == nullptr) return;
    const auto& settings = plan->settings<MergeSettings>();
    const auto label_of = [&](uint64_t frame) -> uint8_t {
        if (!settings.split_by) return 0;
        const std::lock_guard lock{mutex_};
        return frame < frame_labels_.size() ? frame_labels_[frame] : 0;
    };
    for (merging::Piece& piece : member->corrections.of_sweep(model.crystal.lattice.cell(),
                                                              model.crystal.bravais.centering, reflections, label_of))
        member->data_set->add(std::move(piece), settings.max_observations);
}

void MergeAnalysis::tick() {
    const std::lock_guard lock{mutex_};
    if (!series_.live || stopping_ || !is_wanted(*plan_)) return;
    const Clock::time_point now = Clock::now();
    const size_t pieces = membership_->data_set->piece_count();
    if (pieces == 0 || membership_->data_set->has_series_after(membership_->number)) return;
    if (!scaling_thread_) {
        scaling_thread_.emplace("merge", bounded_elsewhere).post(give_way_to_frames);
        report_thread_.emplace("merge-report", bounded_elsewhere);
    }
    if (!scaling_ && now >= scaling_due_ && (pieces != pieces_scaled_ || options_changed_)) {
        scaling_ = true;
        options_changed_ = false;
        scaling_thread_->post([this, ticket = tasks_.add()] { scale_again(); });
    }
    if (!catching_up_ && (scaled_ || now >= report_due_)) {
        catching_up_ = true;
        report_due_ = now + between_reports;
        report_thread_->post([this, ticket = tasks_.add()] { catch_up(); });
    }
}

MergeAnalysis::Progress MergeAnalysis::merge_all(size_t threads, const std::function<bool()>& given_up) const {
    std::unique_lock lock{mutex_};
    merging::MergeOptions options = merge_options_in(*plan_);
    lock.unlock();
    options.threads = {threads, given_up};
    std::vector<merging::PiecePtr> pieces = membership_->data_set->pieces();
    const size_t count = pieces.size();
    std::erase_if(pieces,
                  [&](const merging::PiecePtr& piece) { return piece->source.key.series > membership_->number; });
    try {
        return {merging::merge(pieces, options), "", count};
    } catch (const std::exception& error) {
        return {std::nullopt, error.what(), count};
    }
}

// It has a quarter of the cores for at most half of the time, since frames cannot wait and it can.
void MergeAnalysis::scale_again() {
    const Clock::time_point began = Clock::now();
    Progress progress = merge_all(std::max<size_t>(cores_for_merging() / 4, 1), [this] { return stopping_.load(); });
    if (progress.merged) progress.merged->table.forget_rows();
    const Clock::duration taken = Clock::now() - began;
    const std::lock_guard lock{mutex_};
    pieces_scaled_ = progress.pieces;
    scaled_ = std::move(progress);
    scaling_due_ = Clock::now() + std::max<Clock::duration>(taken, between_reports);
    scaling_ = false;
}

void MergeAnalysis::catch_up() {
    std::unique_lock lock{mutex_};
    std::optional<Progress> scaled = std::exchange(scaled_, std::nullopt);
    lock.unlock();
    if (scaled) shown_ = std::move(*scaled);
    const std::vector<merging::PiecePtr> later = membership_->data_set->pieces(shown_.pieces);
    const bool grows = shown_.merged && !later.empty() && !stopping_;
    if (grows) {
        merging::add_roughly(*shown_.merged, later, [this] { return stopping_.load(); });
        shown_.pieces += later.size();
    }
    if ((scaled || grows) && !stopping_) publish(report_on(shown_));
    lock.lock();
    catching_up_ = false;
}

Json MergeAnalysis::report_on(const Progress& progress) const {
    return progress.merged ? merging::report_on(*progress.merged, membership_->data_set->labels.names())
                           : merging::report_of_absence(progress.absent);
}

void MergeAnalysis::publish(Json report) {
    const auto shared = std::make_shared<const Json>(std::move(report));
    {
        const std::lock_guard lock{mutex_};
        report_ = shared;
    }
    series_.publish(
        {"merge", LivePart::Route::with_results, [shared](Json& fields, auto&, bool) { fields = *shared; }});
}

SeriesAnalysis::Effort MergeAnalysis::effort_to_finish() const {
    constexpr uint64_t merged_in_a_moment = 200'000;
    const Membership* const member = membership().first;
    if (member == nullptr) return Effort::none;
    return member->data_set->observations() > merged_in_a_moment ? Effort::seconds : Effort::some;
}

void MergeAnalysis::close(const RangeSet& /*arrived*/) {
    if (const Membership* const member = membership().first) member->data_set->close(member->number);
}

MergeAnalysis::Progress MergeAnalysis::merge_at_the_end() const {
    if (membership().first == nullptr) return {.absent = "merging was turned off"};
    // Or short series would end more quickly than a large data set can be merged.
    if (effort_to_finish() == Effort::seconds && membership_->data_set->has_closed_after(membership_->number))
        return {.absent = "a later series of the data set has ended already, and has the merged data of both"};
    const auto work = [this] {
        if (series_.live) give_way_to_frames();
        return merge_all(cores_for_merging(), [this] { return series_.given_up.load(); });
    };
    return std::async(std::launch::async, work).get();
}

std::vector<SeriesResult> MergeAnalysis::finish() {
    stop_threads();
    shown_ = {};
    scaled_.reset();
    if (!membership_) return {};
    const Progress last = merge_at_the_end();
    Json report = report_on(last);
    std::vector<SeriesResult> results = merging::results_of(report);
    if (last.merged) {
        std::ranges::move(
            merging::reflection_results(*last.merged, membership_->data_set->labels.names(), {cores_for_merging()}),
            std::back_inserter(results));
    }
    const std::lock_guard lock{mutex_};
    report_ = std::make_shared<const Json>(std::move(report));
    return results;
}

void MergeAnalysis::describe(SeriesReport& report) const {
    const std::lock_guard lock{mutex_};
    if (!membership_) return;
    report.summaries["merge"] = [kept = report_](Json& fields) { fields = *kept; };
    std::ranges::move(membership_->data_set->warnings(), std::back_inserter(report.warnings));
}

}  // namespace beambroker
