#include "analysis/plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/technique.hpp"
#include "config/overrides.hpp"

namespace beambroker {
namespace {

ColumnId add_time_column(ResultLayout& layout, std::string_view step) {
    return layout.add({.name = fmt::format("{}_time_s", step),
                       .path = fmt::format("{}{}", profiling_group, step),
                       .unit = "s",
                       .description = "time that this step took"});
}

void add_stage(const StageKind& kind, Plan& plan, const StageSetup& setup) try {
    const StageInputs& inputs = plan.inputs;
    if (!kind.wanted(*inputs.settings) || (kind.applies != nullptr && !kind.applies(inputs))) return;
    if (inputs.floats && !kind.takes_floats) throw Withheld{"it needs integer pixels, and these are floats"};
    const auto misfit = mask_misfit(inputs.settings->mask, inputs.width, inputs.height);
    if (misfit && !kind.counts_masked_pixels) throw Withheld{*misfit};
    const ResultLayout before = setup.layout;
    try {
        plan.stages.push_back(kind.make(setup));
    } catch (const std::bad_alloc&) {
        throw;
    } catch (const std::exception& error) {
        // Whatever is the matter with one stage, the others can give their results.
        setup.layout = before;
        throw Withheld{error.what()};
    }
    plan.time_columns.push_back(add_time_column(setup.layout, kind.name));
} catch (const Withheld& reason) {
    plan.warnings.push_back(fmt::format("{} is off: {}", kind.title, reason.what()));
}

StageInputs inputs_of(const SettingsPtr& settings, const SeriesHeader& header, const PlanPtr& previous) {
    StageInputs inputs{settings,        header.width,  header.height,
                       header.geometry, header.limits, header.channels.front().mask};
    inputs.motion = motion_of(header);
    inputs.floats = header.pixel_type == PixelType::float32;
    if (header.values == PixelValues::raw_words) inputs.calibration = header.calibration;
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
    const StageSetup setup{plan.inputs, layout, plan.tables, previous ? &previous->tables : nullptr, plan.warnings};
    if (const auto defect = plan.inputs.calibration ? plan.inputs.calibration->defect() : std::nullopt) {
        plan.warnings.push_back("the analysis is off: the raw words cannot be converted, since " + *defect);
    } else {
        for (const StageKind& kind : techniques_of(*plan.inputs.settings).stages()) add_stage(kind, plan, setup);
    }
    plan.layout = std::make_shared<const ResultLayout>(std::move(layout));
    return std::make_shared<const Plan>(std::move(plan));
}

std::string Plan::step_name(size_t index) const {
    return layout->columns[time_columns.at(index)].path.substr(profiling_group.size());
}

bool same_results(const Plan& plan, const FrameResult& a, const FrameResult& b) {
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
    StageInputs inputs = inputs_of(settings, header, previous);
    for (const StageKind& kind : techniques_of(*settings).stages()) {
        if (kind.carry_on != nullptr) kind.carry_on(*previous, inputs);
    }
    return build_plan(std::move(inputs), previous);
}

}  // namespace beambroker
