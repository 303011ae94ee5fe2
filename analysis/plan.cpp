#include "analysis/plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "config/overrides.hpp"

namespace beambroker {
namespace {

ColumnId add_time_column(ResultLayout& layout, std::string_view step) {
    return layout.add({.name = fmt::format("{}_time_s", step),
                       .path = fmt::format("{}{}", profiling_group, step),
                       .unit = "s",
                       .description = "time that this step took"});
}

template <class Stage>
void add_stage(Plan& plan, const StageSetup& setup) {
    const StageInputs& inputs = plan.inputs;
    if (!Stage::wanted(inputs.settings->analysis)) return;
    try {
        if (inputs.floats && !requires { requires Stage::takes_floats; }) {
            throw Withheld{"it needs integer pixels, and these are floats"};
        }
        // The statistics count what is masked, so they cannot mislead.
        const auto misfit = mask_misfit(inputs.settings->mask, inputs.width, inputs.height);
        if (misfit && !std::is_same_v<Stage, PixelStage>) throw Withheld{*misfit};
        plan.stages.emplace_back(std::make_shared<const Stage>(setup));
        plan.time_columns.push_back(add_time_column(setup.layout, Stage::name));
    } catch (const Withheld& reason) {
        plan.warnings.push_back(fmt::format("{} is off: {}", Stage::title, reason.what()));
    }
}

template <class... Stage>
void add_stages(Plan& plan, const StageSetup& setup, std::type_identity<OneOf<Stage...>> /*list*/) {
    (add_stage<Stage>(plan, setup), ...);
}

StageInputs inputs_of(const SettingsPtr& settings, const SeriesHeader& header, const PlanPtr& previous) {
    StageInputs inputs{settings,        header.width,  header.height,
                       header.geometry, header.limits, header.channels.front().mask};
    if (settings->analysis.index.enabled) inputs.motion = motion_of(header);
    inputs.floats = header.pixel_type == PixelType::float32;
    // From here on, equal masks are the same pointer.
    if (previous && same_values(previous->inputs.mask, inputs.mask)) inputs.mask = previous->inputs.mask;
    return inputs;
}

}  // namespace

PlanPtr build_plan(StageInputs inputs, const PlanPtr& previous) {
    if (previous && previous->inputs == inputs) return previous;
    Plan plan{.inputs = std::move(inputs)};
    ResultLayout layout{plan.inputs.settings->version, plan.inputs.settings->json};
    plan.settings_version_column = layout.add({.name = "settings_version",
                                               .path = "/entry/image/settings_version",
                                               .type = ValueType::int32,
                                               .description = "the snapshot of the settings that was used"});
    plan.on_gpu_column = layout.add({.name = "on_gpu",
                                     .path = "/entry/image/on_gpu",
                                     .type = ValueType::int32,
                                     .description = "1 if the GPU analysed the frame, 0 if the CPU did"});
    plan.time_columns.push_back(add_time_column(layout, "decode"));
    add_stages(plan, {plan.inputs, layout, plan.tables, previous ? &previous->tables : nullptr, plan.warnings},
               std::type_identity<AnyStage>{});
    plan.layout = std::make_shared<const ResultLayout>(std::move(layout));
    return std::make_shared<const Plan>(std::move(plan));
}

std::string Plan::step_name(size_t index) const {
    return layout->columns[time_columns.at(index)].path.substr(profiling_group.size());
}

bool same_findings(const Plan& plan, const FrameResult& a, const FrameResult& b) {
    if (a.outcome != b.outcome || a.values.size() != b.values.size()) return false;
    if (a.crystals != b.crystals || a.reflections != b.reflections) return false;
    for (ColumnId id = 0; id < a.values.size(); ++id) {
        if (id == plan.on_gpu_column || std::ranges::count(plan.time_columns, id) > 0) continue;
        // Floats are compared as bytes, because an empty bin is NaN in both.
        const auto* floats_a = std::get_if<std::vector<float>>(&a.values[id]);
        const auto* floats_b = std::get_if<std::vector<float>>(&b.values[id]);
        const bool both_floats = floats_a != nullptr && floats_b != nullptr;
        if (both_floats ? text_of(bytes_of(*floats_a)) != text_of(bytes_of(*floats_b)) : a.values[id] != b.values[id])
            return false;
    }
    return true;
}

PlanPtr make_plan(const SettingsPtr& settings, const SeriesHeader& header, const PlanPtr& previous) {
    return build_plan(inputs_of(settings, header, previous), previous);
}

PlanPtr continue_plan(const SettingsPtr& settings, const SeriesHeader& header, const PlanPtr& previous) {
    const auto axis_of = [](const BinSettings& bins) {
        return std::tie(bins.bins, bins.unit, bins.q_min_inv_A, bins.q_max_inv_A, bins.two_theta_min_deg,
                        bins.two_theta_max_deg);
    };
    StageInputs inputs = inputs_of(settings, header, previous);
    const auto map = previous->tables.find<azint::BinMap>();
    if (map && axis_of(map->key().settings) == axis_of(settings->analysis.azint.binning)) {
        inputs.kept_range = map->key().range;
    }
    return build_plan(std::move(inputs), previous);
}

}  // namespace beambroker
