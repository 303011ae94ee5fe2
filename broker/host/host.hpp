#pragma once

#include "broker/link/channel.hpp"
#include "config/load.hpp"

/// The analysis process: all that works out results, and writes them.
namespace beambroker::host {

/// Serves the recording process until that shuts the channel. `end` must end this process; it is empty where that is
/// the recording process itself. Of `sources`, it uses the techniques and the reader of maps.
void serve(link::Channel& channel, const SettingsSources& sources, const std::function<void(link::Ending)>& end);

/// The first word of the analysis process' command line.
constexpr std::string_view process_word = "analysis-process";
/// Its end of the channel.
constexpr int process_descriptor = 3;
constexpr int exit_without_memory = 71;

/// All of its `main`.
int run_process(const SettingsSources& sources);

}  // namespace beambroker::host
