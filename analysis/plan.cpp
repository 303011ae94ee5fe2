#include "analysis/plan.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace beambroker {
namespace {

bool same(const StageInputs& a, const StageInputs& b) {
    return a.settings == b.settings && a.width == b.width && a.height == b.height && a.geometry == b.geometry &&
           a.limits == b.limits && same_values(a.mask, b.mask);
}

ColumnId add_time_column(ResultLayout& layout, std::string_view step) {
    return layout.add({.name = fmt::format("{}_time_s", step),
                       .path = fmt::format("{}{}", profiling_group, step),
                       .unit = "s",
                       .description = "time that this step took"});
}

template <class Stage>
void add_stage(Plan& plan, ResultLayout& layout) {
    if (!Stage::wanted(plan.inputs.settings->analysis)) return;
    try {
        plan.stages.emplace_back(std::make_shared<const Stage>(plan.inputs, layout));
        plan.time_columns.push_back(add_time_column(layout, Stage::name));
    } catch (const Withheld& reason) {
        plan.warnings.push_back(fmt::format("{} is off: {}", Stage::title, reason.what()));
    }
}

template <class... Stage>
void add_stages(Plan& plan, ResultLayout& layout, std::type_identity<OneOf<Stage...>> /*list*/) {
    (add_stage<Stage>(plan, layout), ...);
}

}  // namespace

std::string Plan::step_name(size_t index) const {
    return layout->columns[time_columns.at(index)].path.substr(profiling_group.size());
}

bool same_findings(const Plan& plan, const FrameResult& a, const FrameResult& b) {
    if (a.outcome != b.outcome || a.values.size() != b.values.size()) return false;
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
    Plan plan;
    plan.inputs = {settings, header.width, header.height, header.geometry, header.limits, header.channels.front().mask};
    if (previous && same(previous->inputs, plan.inputs)) return previous;

    ResultLayout layout;
    plan.settings_version_column = layout.add({.name = "settings_version",
                                               .path = "/entry/image/settings_version",
                                               .type = ValueType::int32,
                                               .description = "the snapshot of the settings that was used"});
    plan.on_gpu_column = layout.add({.name = "on_gpu",
                                     .path = "/entry/image/on_gpu",
                                     .type = ValueType::int32,
                                     .description = "1 if the GPU analysed the frame, 0 if the CPU did"});
    plan.time_columns.push_back(add_time_column(layout, "decode"));
    add_stages(plan, layout, std::type_identity<AnyStage>{});
    plan.layout = std::make_shared<const ResultLayout>(std::move(layout));
    return std::make_shared<const Plan>(std::move(plan));
}

}  // namespace beambroker
