#include "writer/recover.hpp"

#include "broker/cli/commands.hpp"
#include "broker/cli/terminal.hpp"
#include "core/error.hpp"

namespace beambroker::cli {

int recover(const SettingsSources& sources, const std::optional<std::string>& directory, bool force) {
    const Path where = std::filesystem::absolute(directory ? *directory : load_settings(sources)->writer.directory);
    const std::vector<SeriesPaths> unfinished = find_unfinished_series(where);
    remove_stale_reservations(where);
    if (unfinished.empty()) show(stdout, fmt::format("no unfinished series in {}\n", where.string()));
    int code = exit_ok;
    for (const SeriesPaths& paths : unfinished) {
        try {
            // A series that was cut short is what this command is for, so only a failure to finish one is an error.
            const auto report = recover_series(paths, force);
            if (report && show_report(*report) == exit_error) code = exit_error;
        } catch (const Error& error) {
            show(stderr, fmt::format("beambroker: {}\n", error.what()));
            code = exit_error;
        }
    }
    return code;
}

}  // namespace beambroker::cli
