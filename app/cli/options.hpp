#pragma once

#include "app/cli/command_line.hpp"
#include "input/files/named_plan.hpp"

/// Options that two commands share.
namespace beambroker::cli {

/// Files of frames, with their roles and angles.
struct InputOptions {
    std::vector<std::string> inputs;
    std::optional<std::string> scan_plan;
    NamedLists named_lists;

    /// The inputs go to `group`, and their help names `other_kinds` of them too.
    CLI::Option* add_to(CLI::App& command, CLI::App& group, const std::string& other_kinds);
    /// From whichever options give one, or null.
    ScanPlanPtr plan() const;
};

/// A scene, and the series that is made of it.
struct SceneOptions {
    std::string name;
    simulator::SeriesOptions series;
    std::map<std::string, std::string> owners;  ///< the scene of each option that is one scene's own

    void add_to(CLI::App& command, const std::vector<simulator::Scene>& scenes, bool is_demo);
    /// Throws if an option of another scene was given.
    const simulator::Scene& choose(const CLI::App& command, const std::vector<simulator::Scene>& scenes,
                                   double rate_Hz);
};

}  // namespace beambroker::cli
