#include "app/cli/commands.hpp"
#include "app/cli/job.hpp"
#include "app/cli/service_notifier.hpp"
#include "broker/http/assets.hpp"
#include "broker/server.hpp"
#include "config/schema.hpp"
#include "core/error.hpp"
#include "core/identity.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace beambroker::cli {
namespace {

struct ServeOptions {
    bool without_mpi = false;
    std::vector<std::string> further_files;
    bool print = false;
    bool schema = false;
};

int run_daemon(const SettingsPtr& settings, const SettingsSources& sources, const Signals& signals, Peers& peers) {
    const log::Session session{settings->log_level};
    bool restarting = false;
    {
        Server server{settings, sources, peers};
        Daemon& daemon = server.daemon();
        log::info("beambroker {} is ready{}: input from {}, status on {}, {}{}", program_version(),
                  peers.statuses().empty() ? "" : fmt::format(" on {} ranks", peers.statuses().size() + 1),
                  join(settings->input.endpoints, ", "), daemon.addresses().status_endpoint,
                  daemon.addresses().http_url
                      ? fmt::format("{} on {}, ", http::has_page() ? "page" : "API", *daemon.addresses().http_url)
                      : "",
                  settings->writer.enabled ? "files in " + settings->writer.directory : "NOTHING IS SAVED");
        if (daemon.addresses().http_url && !http::has_page()) log::warning("{}", http::why_no_page);
        if (const auto& file = settings->geometry.from_file; file && !file->fault.empty())
            log::error("frames are saved, but have no geometry: {}", file->fault);
        for (ServiceNotifier notifier; daemon.tick(); notifier.tick(daemon)) {
            const Signals::Received received = signals.wait(std::chrono::milliseconds{20});
            if (received == Signals::Received::stop) daemon.request_stop();
            if (received == Signals::Received::hangup) daemon.request_reload();
        }
        restarting = daemon.restarting();
    }
    log::info("stopped{}", restarting ? ", to be started again" : "");
    return restarting ? exit_restart : exit_ok;
}

int serve(const SettingsSources& sources, bool without_mpi) {
    const Job job{without_mpi};
    SettingsSources at_start = sources;
    at_start.tolerates_geometry_file = true;
    return job.run(
        [&] { return Job::Work{load_settings(at_start), "serve"}; },
        [&](Job::Work& work, Peers& peers) { return run_daemon(work.settings, sources, job.signals(), peers); });
}

}  // namespace

void add_serve(CommandLine& line) {
    auto& options = line.keep<ServeOptions>();
    line.command_with_settings("serve", "Run the daemon", [&] { return serve(line.sources, options.without_mpi); })
        .add_flag("--no-mpi", options.without_mpi, Job::no_mpi_help);

    auto& check = line.command_with_settings("check-config", "Check settings without starting anything", [&] {
        std::ranges::copy(options.further_files, std::back_inserter(line.sources.files));
        if (options.schema) {
            show(stdout, SettingsSchema{line.sources.declarations}.text());
        } else {
            const SettingsPtr settings = load_settings(line.sources);
            if (const jungfrau::CalibrationFiles files{settings->jungfrau}; !files.fault().empty())
                throw Error{files.fault()};
            show(stdout, options.print ? settings->json + '\n' : "the settings are valid\n");
        }
        return exit_ok;
    });
    check.add_option("file", options.further_files, "Further settings files");
    check.add_flag("--print", options.print, "Print all settings, defaults included");
    check.add_flag("--schema", options.schema, "Print the JSON Schema of the settings");
}

}  // namespace beambroker::cli
