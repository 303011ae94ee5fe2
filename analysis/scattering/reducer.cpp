#include "analysis/scattering/reducer.hpp"

#include "analysis/scattering/guinier.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

Curve in_range(const Curve& curve, const Plan& plan) {
    return curve.only([&](size_t i) { return plan.settings<Settings>().in_range(curve.q(i)); });
}

}  // namespace

Curve Batch::points() const {
    return in_range(reduced.pattern.size() > 0 ? reduced.pattern : reduced.curve, *plan);
}

Reducer::Reducer(PlanPtr plan, const MonitorLog& commanded, Outlets outlets)
    : settings_{plan->settings<Settings>()},
      axes_{Axes::of(*plan->layout, settings_.fit.oriented)},
      recipe_{recipe_of(*plan)},
      rows_{axes_, unit_of_intensity(settings_.absolute_scale.has_value())},
      commanded_{commanded},
      outlets_{std::move(outlets)},
      suited_{std::move(plan)} {}

void Reducer::subtract(const Buffer& buffer, const std::atomic<bool>& given_up) {
    try {
        const CurveFile& average = buffer.wait(given_up);
        if (!average.recipe.empty() && average.recipe != recipe_) {
            fail("it was taken {}, but this series {}", printable(average.recipe, 400), recipe_);
        }
        buffer_ = axes_.profile_of(average.curve, average.pattern);
        buffer_name_ = buffer.name();
    } catch (const std::exception& error) {
        buffer_fault_ = fmt::format("the buffer {} is not subtracted, so the curves are not analysed: {}",
                                    printable(buffer.name(), 400), error.what());
    }
}

bool Reducer::suits(const PlanPtr& plan) {
    if (plan == suited_) return true;
    if (Axes::of(*plan->layout, settings_.fit.oriented) != axes_ || recipe_of(*plan) != recipe_) return false;
    suited_ = plan;
    return true;
}

Reducer::Group Reducer::start_group(const Exposure& frame) const {
    const Settings& settings = frame.settings();
    const auto bins_below = [&](double q) {
        return static_cast<size_t>(std::ranges::lower_bound(axes_.q_inv_A, q) - axes_.q_inv_A.begin());
    };
    const size_t end = settings.q_max_inv_A ? bins_below(*settings.q_max_inv_A) : axes_.bins();
    const uint64_t id = frame.result->frame_id;
    return {{settings.average, bins_below(settings.q_min_inv_A.value_or(0)), end}, {id, id}};
}

std::optional<Guinier> Reducer::guinier_of(const Curve& curve, const Plan& plan) const {
    return buffer_fault_.empty() ? find_guinier(in_range(curve, plan)) : std::nullopt;
}

void Reducer::add(const Exposure& frame) {
    const uint64_t id = frame.result->frame_id;
    const uint64_t per_group = settings_.fit.frames;
    if (group_ && group_->range.first / per_group != id / per_group) flush();
    if (frame.result->outcome == Outcome::analysed) {
        const auto outcome = suits(frame.plan) ? normalise(frame, axes_, commanded_) : FrameStatus::settings_changed;
        if (const Profile* profile = std::get_if<Profile>(&outcome)) {
            const auto offer = [&](Group& group) {
                const Average::Verdict verdict = group.average.offer(*profile);
                group.range = {std::min(group.range.first, id), std::max(group.range.last, id)};
                group.plan = frame.plan;
                return verdict;
            };
            const Average::Verdict verdict = offer(all_ ? *all_ : all_.emplace(start_group(frame)));
            if (!verdict.accepted) left_out_[FrameStatus::rejected].insert(id);
            Group& group = group_ ? *group_ : group_.emplace(start_group(frame));
            if (offer(group).accepted) group.frames.push_back(id);
            const Curve curve = axes_.curve_of(subtracted(*profile));
            outlets_.row(rows_.of_frame(id, verdict, profile->divisor, curve, guinier_of(curve, *frame.plan)));
        } else {
            left_out_[std::get<FrameStatus>(outcome)].insert(id);
            outlets_.row(rows_.without_curve(id, std::get<FrameStatus>(outcome)));
        }
    } else if (frame.result->outcome == Outcome::skipped && frame.settings().monitor.source == MonitorSource::command) {
        // Nothing else would keep the monitor's value for `process`.
        const auto divisor = divisor_of(frame, commanded_);
        if (const double* value = std::get_if<double>(&divisor)) outlets_.row(rows_.of_skipped(id, *value));
    }
    if ((id + 1) % per_group == 0) flush();
}

void Reducer::flush() {
    if (const std::optional<Group> group = std::exchange(group_, std::nullopt)) outlets_.batch(batch_of(*group));
}

Batch Reducer::batch_of(const Group& group) const {
    const Profile mean = subtracted(group.average.mean());
    Reduced reduced{.analysis = {group.range, group.average.frames()},
                    .curve = axes_.curve_of(mean),
                    .pattern = axes_.pattern_of(mean),
                    .buffer = buffer_name_,
                    .absolute = settings_.absolute_scale.has_value(),
                    .recipe = recipe_ + (buffer_ ? ", less a buffer" : "")};
    reduced.analysis.guinier = guinier_of(reduced.curve, *group.plan);
    return {std::move(reduced), group.frames, group.plan, !buffer_fault_.empty()};
}

std::optional<Batch> Reducer::average() const {
    if (!all_) return std::nullopt;
    Batch batch = batch_of(*all_);
    batch.reduced.whole_series = true;
    return batch;
}

void Reducer::describe(Report& report) const {
    report.buffer = buffer_name_;
    report.averaged = all_ ? all_->average.frames() : 0;
    report.rejected = report.unusable = 0;
    for (const auto& [status, frames] : left_out_) {
        (status == FrameStatus::rejected ? report.rejected : report.unusable) += frames.size();
    }
}

std::vector<std::string> Reducer::warnings() const {
    std::vector<std::string> warnings;
    if (!buffer_fault_.empty()) warnings.push_back(buffer_fault_);
    for (const auto& [status, frames] : left_out_) {
        warnings.push_back(
            fmt::format("the average curve leaves out frame {}: {}", format_ranges(frames.ranges()), explain(status)));
    }
    return warnings;
}

}  // namespace beambroker::saxs
