#include "writer/recover.hpp"

#include "app/cli/commands.hpp"
#include "app/cli/remake.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

namespace beambroker::cli {
namespace {

int recover(const SettingsSources& sources, const std::optional<std::string>& directory, bool force,
            const RemakeResults& remake) {
    const log::Session session{"off"};  // the reports say all
    const Path where = std::filesystem::absolute(directory ? *directory : load_settings(sources)->writer.directory);
    if (std::filesystem::is_regular_file(where)) return recover_kept_frames(where, sources);
    const std::vector<SeriesPaths> unfinished = find_unfinished_series(where);
    remove_stale_reservations(where);
    if (unfinished.empty()) show(stdout, fmt::format("no unfinished series in {}\n", where.string()));
    int code = exit_ok;
    // A series that was cut short is what this command is for, so only a failure to finish one is an error.
    const auto attempt = [&](const auto& work) {
        try {
            if (work() == exit_error) code = exit_error;
        } catch (const Error& error) {
            show(stderr, fmt::format("beambroker: {}\n", error.what()));
            code = exit_error;
        }
    };
    for (const SeriesPaths& paths : unfinished) {
        attempt([&] {
            const auto report = recover_series(paths, force, remake);
            return report ? show_report(*report, sources) : exit_ok;
        });
    }
    for (const Path& file : find_recovery_files(where)) attempt([&] { return recover_kept_frames(file, sources); });
    return code;
}

}  // namespace

void add_recover(CommandLine& line) {
    auto& directory = line.keep<std::optional<std::string>>();
    auto& without_results = line.keep<bool>();
    auto& force = line.keep<bool>();
    auto& command =
        line.command_with_settings("recover", "Finish the files of series that a crash or a full disk left open", [&] {
            return recover(line.sources, directory, force,
                           without_results ? nullptr : results_remaker(line.sources, line.stored_states));
        });
    command.add_option("directory", directory,
                       "Where to look, instead of writer.directory; or a recovery or rejected file to make series of");
    command.add_flag("--no-results", without_results, "Do not analyse the frames again");
    command.add_flag("--force", force, "Where the file system has no locks: vouch that no daemon is writing there");
}

}  // namespace beambroker::cli
