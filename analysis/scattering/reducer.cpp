#include "analysis/scattering/reducer.hpp"

#include "analysis/azint/pixel_shares.hpp"
#include "analysis/scattering/guinier.hpp"
#include "analysis/scattering/mass.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

/// Those that are not at their defaults.
std::vector<std::pair<std::string, std::string>> sample_notes_of(const Settings& settings) {
    std::vector<std::pair<std::string, std::string>> notes;
    const auto note = [&](const char* key, std::optional<double> value, std::optional<double> usual = {}) {
        if (value && value != usual) notes.emplace_back(key, fmt::format("{}", *value));
    };
    note("transmission", settings.transmission, 1);
    note("thickness_mm", settings.thickness_mm);
    note("concentration_mg_mL", settings.concentration_mg_mL);
    note("buffer_scale", settings.buffer_scale, 1);
    note("absolute_scale", settings.absolute_scale);
    return notes;
}

}  // namespace

Curve in_range(const Curve& curve, const Settings& settings) {
    return curve.only([&](size_t i) { return settings.in_range(curve.q(i)); });
}

Curve Batch::points() const {
    return in_range(reduced.pattern.size() > 0 ? reduced.pattern : reduced.curve, plan->settings<Settings>());
}

Reducer::Reducer(PlanPtr plan, bool is_buffer, const MonitorLog& commanded, Outlets outlets)
    : settings_{plan->settings<Settings>()},
      is_buffer_{is_buffer},
      axes_{Axes::of(*plan->layout, settings_.fit.oriented)},
      recipe_{recipe_of(*plan)},
      rows_{axes_, unit_of_intensity(settings_.absolute_scale.has_value()), *settings_.fit.model.kind},
      commanded_{commanded},
      outlets_{std::move(outlets)},
      suited_{std::move(plan)} {
    if (settings_.sample == Sample::elution && !is_buffer) elution_.emplace(axes_);
}

void Reducer::subtract(std::span<const Buffer> buffers, const std::atomic<bool>& given_up) {
    std::vector<Profile> profiles;
    std::vector<ByteSpan> intensities;
    for (const Buffer& buffer : buffers) {
        try {
            const CurveFile& average = buffer.wait(given_up);
            if (!average.recipe.empty() && average.recipe != recipe_) {
                fail("it was taken {}, but this series {}", printable(average.recipe, 400), recipe_);
            }
            intensities.push_back(bytes_of(average.curve.intensity));
            profiles.push_back(axes_.profile_of(average.curve, average.pattern));
        } catch (const std::exception& error) {
            buffer_fault_ = fmt::format("the buffer {} is not subtracted, so the curves are not analysed: {}",
                                        printable(buffer.name(), 400), error.what());
            return;
        }
    }
    const bool has_two = !std::ranges::equal(intensities.front(), intensities.back());
    buffer_ = has_two ? profiles.front().minus(profiles.back(), -1).times(0.5) : profiles.front();
    buffer_name_ = buffers.front().name();
    if (has_two) second_buffer_name_ = buffers.back().name();
}

Profile Reducer::subtracted(const Profile& profile, const Settings& settings) const {
    if (is_buffer_) return profile;
    return (buffer_ ? profile.minus(*buffer_, settings.buffer_scale) : profile)
        .times(1 / settings.thickness_mm.value_or(1));
}

Buffer::Average Reducer::half_subtracted() const {
    if (!all_ || !buffer_) return nullptr;
    const Profile rest = all_->average.mean().minus(*buffer_, settings_.buffer_scale / 2);
    return std::make_shared<const CurveFile>(CurveFile{axes_.curve_of(rest), axes_.pattern_of(rest), recipe_});
}

Reduced Reducer::finish(const Bracketed& sample, const std::string& own_name, const std::atomic<bool>& given_up) const {
    const CurveFile& half = sample.half_done.wait(given_up);
    if (!all_) fail("none of this buffer's frames could be averaged");
    if (half.recipe != recipe_) fail("it was taken {}, but this buffer {}", half.recipe, recipe_);
    const auto& settings = sample.settings->analysis.get<Settings>();
    const Profile rest =
        axes_.profile_of(half.curve, half.pattern).minus(all_->average.mean(), settings.buffer_scale / 2);
    return {.curve = axes_.curve_of(rest.times(1 / settings.thickness_mm.value_or(1))),
            .buffer = sample.first_buffer,
            .absolute = settings.absolute_scale.has_value(),
            .recipe = recipe_ + ", less a buffer",
            .second_buffer = own_name,
            .sample_notes = sample_notes_of(settings)};
}

bool Reducer::suits(const PlanPtr& plan) {
    if (plan == suited_) return true;
    if (Axes::of(*plan->layout, settings_.fit.oriented) != axes_ || recipe_of(*plan) != recipe_) return false;
    suited_ = plan;
    return true;
}

Reducer::Group Reducer::start_group(const Exposure& frame) {
    const Settings& settings = frame.settings();
    const auto bins_below = [&](double q) {
        return static_cast<size_t>(std::ranges::lower_bound(axes_.q_inv_A, q) - axes_.q_inv_A.begin());
    };
    const size_t end = settings.q_max_inv_A ? bins_below(*settings.q_max_inv_A) : axes_.bins();
    const uint64_t id = frame.result->frame_id;
    const azint::BinMap::Key& bins = frame.plan->tables.find<azint::BinMap>()->key();
    if (!comparison_step_) {
        comparison_step_ = bins.settings.split == Split::none
                               ? 1
                               : 1 + static_cast<size_t>(std::ceil(azint::PixelShares::mean_extent(bins)));
    }
    // An eluting sample is meant to change.
    return {{elution_ ? AverageSettings{.test = AverageTest::none} : settings.average,
             bins_below(settings.q_min_inv_A.value_or(0)), end, *comparison_step_},
            {id, id}};
}

std::optional<Guinier> Reducer::guinier_of(const Curve& curve, const Plan& plan) const {
    const bool has_particles = buffer_fault_.empty() && settings_.sample == Sample::steady;
    return has_particles ? find_guinier(in_range(curve, plan.settings<Settings>())) : std::nullopt;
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
            if (elution_) elution_->add(id, *profile);
            const Curve curve = axes_.curve_of(subtracted(*profile, frame.settings()));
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
    const auto& settings = group.plan->settings<Settings>();
    const Profile mean = subtracted(group.average.mean(), settings);
    // So that it is not taken for a buffer.
    const bool is_divided = !is_buffer_ && settings.thickness_mm.value_or(1) != 1;
    Reduced reduced{.analysis = {group.range, group.average.frames()},
                    .curve = axes_.curve_of(mean),
                    .pattern = axes_.pattern_of(mean),
                    .buffer = buffer_name_,
                    .absolute = settings_.absolute_scale.has_value(),
                    .recipe = recipe_ + (buffer_      ? ", less a buffer"
                                         : is_divided ? ", divided by its thickness"
                                                      : ""),
                    .second_buffer = second_buffer_name_,
                    .sample_notes = sample_notes_of(settings)};
    reduced.analysis.guinier = guinier_of(reduced.curve, *group.plan);
    if (buffer_) reduced.analysis.masses = masses_of(reduced.curve, reduced.analysis, settings);
    return {std::move(reduced), group.frames, group.plan, !buffer_fault_.empty()};
}

std::optional<Batch> Reducer::average() const {
    if (!all_) return std::nullopt;
    Batch batch = batch_of(*all_);
    batch.reduced.whole_series = true;
    batch.elution = elution_;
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
