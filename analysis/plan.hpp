#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "analysis/stage_kind.hpp"

namespace beambroker {

/// The analysis of one series under one snapshot of the settings: its stages and the columns that they give. Immutable,
/// and shared by all workers.
struct Plan {
    StageInputs inputs;
    std::vector<AnyStage> stages;
    SharedTables tables;
    LayoutPtr layout;
    std::vector<std::string> warnings;  ///< stages that are wanted but withheld, and why

    ColumnId settings_version_column = 0;
    ColumnId on_gpu_column = 0;
    std::vector<ColumnId> time_columns;  ///< decoding, then each stage

    template <class Stage>
    bool has() const {
        return std::ranges::count(stages, std::type_index{typeid(Stage)}, &AnyStage::type) > 0;
    }

    /// A struct of the analysis' settings.
    template <class Group>
    const Group& settings() const {
        return inputs.settings->analysis.get<Group>();
    }

    /// The name of the step that `time_columns[index]` times.
    std::string step_name(size_t index) const;
};

using PlanPtr = std::shared_ptr<const Plan>;

/// Gives `previous` itself if nothing that it depends on has changed, so that engines are kept; otherwise it
/// takes over the tables that still hold.
PlanPtr make_plan(const SettingsPtr& settings, const SeriesHeader& header, const PlanPtr& previous = nullptr);

/// The same from the `inputs` of a plan, such as another process's.
PlanPtr build_plan(StageInputs inputs, const PlanPtr& previous);

/// For the rest of a series that has begun.
PlanPtr continue_plan(const SettingsPtr& settings, const SeriesHeader& header, const PlanPtr& previous);

/// Whether two results are equal bit for bit, apart from how long they took and on which processor.
bool same_results(const Plan& plan, const FrameResult& a, const FrameResult& b);

}  // namespace beambroker
