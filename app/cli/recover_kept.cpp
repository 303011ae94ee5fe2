
#include <sys/stat.h>

#include "app/cli/commands.hpp"
#include "broker/series/broker.hpp"
#include "config/load.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "hdf5/reader.hpp"
#include "input/stream/kept_series.hpp"
#include "writer/series_paths.hpp"

namespace beambroker::cli {
namespace {

/// The daemon's own settings might veto frames, or give them a geometry that they were not taken with.
SettingsPtr settings_to_save_in(const Path& directory, const DeclarationsPtr& techniques) {
    SettingsSources sources{.declarations = techniques};
    sources.assignments = {assignment("writer.directory", directory), assignment("compute.device", "cpu"),
                           "compute.workers=1", "analysis.azint.enabled=false", "analysis.spots.enabled=false"};
    return load_settings(sources);
}

/// Whoever may read the file may read its series, and nobody else.
FileAccess access_like(const Path& file) {
    struct stat status{};
    if (::stat(file.c_str(), &status) != 0) return {};
    return {status.st_gid, (status.st_mode & 0666U) | 0600U};
}

bool is_taken(const SeriesPaths& paths) {
    return name_taken(paths.master()) || name_taken(paths.record()) || name_taken(paths.data(0));
}

uint64_t frames_in(const Path& master) try {
    const h5::Lock lock;
    const std::vector written = h5::Reader{master}.values<uint64_t>("/entry/beambroker/written");
    return written.empty() ? 0 : written.front();
} catch (const Error&) {
    return 0;
}

SeriesReport save(const KeptSeries& series, const Recording& recording, const SeriesPaths& paths,
                  const DeclarationsPtr& techniques) {
    constexpr std::chrono::milliseconds a_while{100};
    Broker broker{settings_to_save_in(paths.directory, techniques), {.may_probe = false}};
    broker.analysis().skip_the_rest();
    broker.prepare({.name = paths.name, .access = paths.access});
    broker.start_series(series.header);
    for (size_t place = 0; place < series.messages.size();) {
        if (!broker.wait_for_room(a_while)) continue;
        Frame frame = series.read(recording, place++);
        frame.message = {};  // it is kept already
        SharedBytes& chunk = frame.images.front().chunk;
        chunk = broker.budget().charge(chunk, frame.footprint());
        broker.add_frame(std::move(frame));
    }
    broker.close_all();
    while (!broker.wait_until_idle(a_while)) {
    }
    const BrokerStatus status = broker.status();
    if (!status.last) fail("the series ended without a verdict");
    return status.last->report;
}

}  // namespace

int recover_kept_frames(const Path& file, const SettingsSources& sources) {
    if (!Recording::recognises(file)) fail("{} is neither a directory nor a file of kept messages", file.string());
    const Recording recording{{file.string()}};
    const KeptContents contents = sort_into_series(recording);
    const auto tell = [&](const std::string& text) { show(stdout, printable(file.string() + text, 2000) + '\n'); };
    for (const std::string& warning : recording.warnings()) tell(": " + warning);
    if (contents.unreadable > 0) {
        tell(fmt::format(" has messages that cannot be read, and stay only there: {}. The first: {}",
                         contents.unreadable, contents.first_cause));
    }
    if (contents.series.empty()) tell(" has no frames");
    int code = exit_ok;
    for (size_t number = 1; const KeptSeries& series : contents.series) {
        // The count is in the name, since a daemon may add to the file after a series was made of it.
        const std::string name = fmt::format("{}_{}_frames_{}", file.stem().string(), number++, series.messages.size());
        SeriesPaths paths{file.parent_path(), name, access_like(file)};
        // An earlier try may have been cut short.
        for (int again = 2; is_taken(paths) && frames_in(paths.master()) != series.messages.size(); ++again) {
            paths.name = fmt::format("{}_try_{}", name, again);
        }
        if (name_taken(paths.master())) {
            tell(fmt::format(" has been made into {} before", paths.master().filename().string()));
        } else if (show_report(save(series, recording, paths, sources.declarations), sources) == exit_error) {
            code = exit_error;
        }
    }
    return code;
}

}  // namespace beambroker::cli
