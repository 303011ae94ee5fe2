#pragma once

#include <string>
#include <vector>

/// The man page and the shell's completion, made from the command line's own declarations.
namespace beambroker::cli {

struct OptionHelp {
    std::vector<std::string> names;  ///< "-c" and "--config"; none for a positional word
    std::string value;               ///< what it takes, or empty
    std::vector<std::string> choices;
    std::string description;
};

struct CommandHelp {
    std::string name;
    std::string description;
    std::vector<OptionHelp> options;
};

std::string man_page(const std::vector<CommandHelp>& commands);
std::string bash_completion(const std::vector<CommandHelp>& commands);

}  // namespace beambroker::cli
