#pragma once

#include <string>

#include <CLI/CLI.hpp>

#include "config/settings.hpp"

/// The man page and the shell's completion, made from the command line's own declarations.
namespace beambroker::cli {

std::string man_page(const CLI::App& program);
std::string bash_completion(const CLI::App& program, const DeclarationsPtr& techniques);

}  // namespace beambroker::cli
