#pragma once

#include <CLI/CLI.hpp>

#include "broker/cli/reference.hpp"

namespace beambroker::cli {

// In a header, so that CLI11 is compiled only once.

inline void add_options(const CLI::App& app, std::vector<OptionHelp>& options) {
    for (const CLI::Option* option : app.get_options()) {
        if (option == app.get_help_ptr()) continue;
        OptionHelp help{.description = option->get_description()};
        for (const std::string& name : option->get_snames()) help.names.push_back("-" + name);
        for (const std::string& name : option->get_lnames()) help.names.push_back("--" + name);
        // Such as "TEXT:{a,b}".
        const std::string type = option->get_type_name();
        if (option->get_expected_max() > 0)
            help.value = help.names.empty() ? option->get_name() : type.substr(0, type.find(':'));
        if (const size_t list = type.find('{'); list != std::string::npos) {
            help.choices = CLI::detail::split(type.substr(list + 1, type.find('}') - list - 1), ',');
        }
        if (!option->get_default_str().empty() && !help.value.empty())
            help.description += " [" + option->get_default_str() + ']';
        options.push_back(std::move(help));
    }
    for (const CLI::App* group : app.get_subcommands(nullptr)) add_options(*group, options);
}

inline std::vector<CommandHelp> commands_of(const CLI::App& program) {
    std::vector<CommandHelp> commands;
    for (const CLI::App* command : program.get_subcommands(nullptr)) {
        add_options(*command,
                    commands.emplace_back(CommandHelp{command->get_name(), command->get_description()}).options);
    }
    return commands;
}

}  // namespace beambroker::cli
