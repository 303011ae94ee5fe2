#include <set>
#include <thread>

#include "analysis/crystallography/merge/report.hpp"
#include "app/cli/command_line.hpp"
#include "app/crystallography/tools.hpp"
#include "app/crystallography/unmerged.hpp"
#include "core/json.hpp"
#include "input/unpack.hpp"
#include "writer/export/merged_export.hpp"

namespace beambroker::merging {
namespace {

struct MergeCommand {
    std::vector<std::string> inputs;
    std::string directory;
    MergeOptions options;
    std::optional<std::string> split_by;
    bool json = false;
};

void read_input(const Path& path, Unmerged& into) {
    const Bytes start = File::open_for_reading(path).read_at(0, 16);
    if (text_of(start).starts_with("\x89HDF")) return read_master(path, into);
    if (!is_packed(start) && !text_of(start).starts_with("MTZ")) fail("it is neither a master nor an MTZ file");
    if (into.split_by) fail("--split-by needs masters, since an MTZ file has no user data");
    read_unmerged_mtz(unpack(read_file(path)), into);
}

/// After the first input, and numbered if an earlier run has used that name.
SeriesPaths free_paths(const MergeCommand& command) {
    Path file = Path{command.inputs.front()}.filename();
    if (file.extension() == ".gz" || file.extension() == ".bz2") file = file.stem();
    std::string stem = file.stem();
    if (stem.ends_with("_master")) stem.resize(stem.rfind('_'));
    SeriesPaths paths{command.directory, stem};
    for (int number = 2;
         name_taken(paths.merged_mtz()) || name_taken(paths.merged_cif()) || name_taken(paths.scaled_mtz()); ++number)
        paths.name = fmt::format("{}_{}", stem, number);
    return paths;
}

std::vector<Path> write_files(const MergeCommand& command, const Merged& merged, const Json& report,
                              const std::vector<std::string>& labels) {
    const SeriesPaths paths = free_paths(command);
    std::vector<SeriesResult> results = results_of(report);
    std::ranges::move(reflection_results(merged, labels, command.options.threads), std::back_inserter(results));
    MergedExport exporter{paths};
    for (const std::string& failure : exporter.close({.of_series = results})) throw Error{failure};
    with_context(paths.scaled_mtz().string(), [&] { write_scaled_mtz(paths.scaled_mtz(), paths.name, merged); });
    std::vector<Path> files = exporter.written();
    files.push_back(paths.scaled_mtz());
    return files;
}

int merge_files(MergeCommand command) {
    if (const auto& name = command.options.space_group) SpaceGroup::named(*name, {1, 1, 1, 90, 90, 120});
    Unmerged unmerged{.split_by = command.split_by};
    std::set<Path> seen;
    for (const std::string& input : command.inputs) {
        File::open_for_reading(input);
        if (!seen.insert(std::filesystem::canonical(input)).second)
            fail("{} is given twice, and would agree with itself", input);
        with_context(input, [&] { read_input(input, unmerged); });
    }
    make_directory(command.directory);
    command.options.preferred_group = unmerged.space_group;
    command.options.threads.count = std::clamp<size_t>(std::thread::hardware_concurrency(), 1, 32);
    std::optional<Merged> merged;
    Json report;
    try {
        merged = merge(unmerged.pieces, command.options);
    } catch (const Error& error) {
        report = report_of_absence(error.what());
    }
    unmerged.pieces.clear();
    std::vector<Path> files;
    if (merged) {
        report = report_on(*merged, unmerged.labels.names());
        files = write_files(command, *merged, report, unmerged.labels.names());
    }
    if (const std::string warning = unmerged.labels.warning(); !warning.empty())
        cli::show(stderr, "warning: " + warning + '\n');
    std::vector<std::string> lines;
    put_into_words(report, true, lines);
    report["files"] = Json::array();
    for (const Path& file : files) {
        report["files"].push_back(valid_utf8(file.string()));
        lines.push_back(printable(file.string(), 4000));
    }
    if (command.json) cli::show(stdout, dump(report) + '\n');
    if (!command.json || !merged) cli::show(merged ? stdout : stderr, join(lines, "\n") + '\n');
    return merged ? cli::exit_ok : cli::exit_incomplete;
}

}  // namespace

void add_merge(cli::CommandLine& line) {
    auto& given = line.keep<MergeCommand>();
    auto& command = line.command("merge", "Scale and merge the intensities of masters or of unmerged MTZ files",
                                 [&] { return merge_files(given); });
    command.add_option("input", given.inputs, "Masters with integrated reflections, or unmerged MTZ files")->required();
    command.add_option("-o,--output", given.directory, "The directory for the new files")->required();
    cli::add_number(command, "--d-min-A", given.options.d_min_A,
                    "The high-resolution limit, instead of where CC1/2 falls to 0.3", 0.1, 100);
    command.add_option("--space-group", given.options.space_group,
                       "Merge in this group, instead of the one that the intensities show");
    command.add_option("--split-by", given.split_by, "Also merge the frames apart by this key of their user data");
    command.add_flag("--json", given.json, "Print the statistics as JSON");
}

}  // namespace beambroker::merging
