#include "broker/http/metrics.hpp"

#include <filesystem>
#include <fstream>

#include <nlohmann/json.hpp>

#include "broker/control/status_json.hpp"
#include "broker/daemon/daemon.hpp"
#include "broker/publish/page_state.hpp"
#include "core/text.hpp"

namespace beambroker::http {
namespace {

/// Debian's prometheus-cpp would bring a web server of its own, as a service, for the sake of these few lines.
class Exposition {
public:
    using Labels = std::vector<std::pair<std::string, std::string>>;

    /// A name that ends in _total is a counter's.
    Exposition& family(const std::string& name, const char* help) {
        name_ = "beambroker_" + name;
        text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                             name.ends_with("_total") ? "counter" : "gauge");
        return *this;
    }

    /// A null is left out.
    void sample(const Json& value, const Labels& labels = {}) {
        if (value.is_null()) return;
        std::vector<std::string> pairs;
        for (const auto& [key, text] : labels) {
            const std::string escaped = replace_all(replace_all(printable(text, 200), "\\", "\\\\"), "\"", "\\\"");
            pairs.push_back(fmt::format("{}=\"{}\"", key, escaped));
        }
        const double number = value.is_boolean() ? static_cast<double>(value.get<bool>()) : value.get<double>();
        text_ += fmt::format("{}{} {}\n", name_, pairs.empty() ? "" : '{' + join(pairs, ",") + '}', number);
    }

    void one_of(const std::string& label, const Json& present, const std::vector<std::string>& words) {
        for (const std::string& word : words) sample(present == word, {{label, word}});
    }

    const std::string& text() const { return text_; }

private:
    std::string name_;
    std::string text_;
};

void add_daemon(Exposition& out, Json& status) {
    out.family("info", "The program's version, and where it analyses.")
        .sample(1, {{"version", status["version"]}, {"device", status["compute"]["device"]}});
    out.family("health", "1 for the present health.").one_of("health", status["health"], {"ok", "warning", "degraded"});
    out.family("state", "1 for the present state.")
        .one_of("state", status["state"], {"idle", "ready", "receiving", "stalled", "closing", "stopping"});
    out.family("problems", "Problems that the status lists.").sample(status["problems"].size());
    out.family("uptime_seconds", "Since the daemon started.").sample(status["uptime_s"]);
    out.family("settings_version", "Of the settings in use.").sample(status["settings_version"]);
    out.family("unfinished_series", "Series without a verdict.").sample(status["unfinished_series"]);
    out.family("memory_bytes", "Resident memory.").sample(status["resources"]["memory_bytes"]);
    out.family("open_descriptors", "Open files and sockets.").sample(status["resources"]["descriptors"]);
    out.family("input_connected", "1 if the connection to the detector is up.");
    for (size_t i = 0; i < status["input"].size(); ++i) {
        Json& link = status["input"][i];
        out.sample(link["connected"], {{"connection", std::to_string(i)}, {"endpoint", link["endpoint"]}});
    }
    if (status["storage"].is_null()) return;
    out.family("storage_free_bytes", "In the data directory.").sample(status["storage"]["free_bytes"]);
    out.family("series_to_recover", "Series that were left open.").sample(status["storage"]["to_recover"].size());
}

/// Asked of the PCI bus, which lists a card even when its driver or its device nodes are missing.
size_t nvidia_cards_installed() {
    const auto word_in = [](const std::filesystem::path& file) {
        std::string word;
        std::ifstream{file} >> word;
        return word;
    };
    constexpr std::string_view nvidia = "0x10de";
    constexpr std::string_view display_controller = "0x03";
    size_t cards = 0;
    std::error_code no_bus;
    for (const auto& device : std::filesystem::directory_iterator{"/sys/bus/pci/devices", no_bus}) {
        if (word_in(device.path() / "vendor") != nvidia) continue;
        if (word_in(device.path() / "class").starts_with(display_controller)) ++cards;
    }
    return cards;
}

void add_gpus(Exposition& out, const ComputeSettings& settings) {
    out.family("gpu_wanted", "0 if compute.device is cpu.").sample(settings.device != DeviceChoice::cpu);
    out.family("gpus_installed", "NVIDIA cards in this machine, usable or not.").sample(nvidia_cards_installed());
}

void add_totals(Exposition& out, const Totals& totals, const PageState::Tally& tally) {
    out.family("frames_received_total", "Frames that came.").sample(totals.frames_received);
    out.family("frames_written_total", "Frames that were saved.").sample(totals.frames_written);
    out.family("frames_analysed_total", "Frames that were analysed.").sample(totals.frames_analysed);
    out.family("stray_messages_total", "Messages with no place in a series.").sample(totals.strays);
    out.family("received_bytes_total", "Of the frames that came.").sample(totals.bytes_received);
    out.family("written_bytes_total", "Of the frames that were saved.").sample(totals.bytes_written);
    out.family("series_total", "Series that have a verdict.");
    for (size_t verdict = 0; verdict < totals.verdicts.size(); ++verdict) {
        out.sample(totals.verdicts.at(verdict), {{"verdict", name_of(static_cast<Verdict>(verdict))}});
    }
    out.family("frames_missing_total", "Frames that those series lack.").sample(tally.missing);
    out.family("frames_skipped_total", "Their usable frames that were not analysed.").sample(tally.skipped);
}

void add_flow(Exposition& out, Json& status, const std::vector<Additions::Gauge>& gauges) {
    out.family("fallbacks_total", "Times that the GPU failed, and another route was taken.");
    for (const auto& [kind, count] : status["fallbacks"].items()) out.sample(count, {{"kind", kind}});
    for (const auto& [key, help] : {std::pair{"items", "Items that wait."},
                                    {"bytes", "The memory that they hold."},
                                    {"capacity_bytes", "The most that they may."}}) {
        out.family(std::string{"queue_"} + key, help);
        for (const auto& [queue, fill] : status["queues"].items()) out.sample(fill[key], {{"queue", queue}});
    }
    out.family("stage_seconds", "A frame's mean time in each stage, over the latest series.");
    for (const auto& [stage, ms] : status["stage_time_ms"].items())
        out.sample(ms.get<double>() / 1e3, {{"stage", stage}});

    Json& series = status["series"].is_null() ? status["last_series"] : status["series"];
    out.family("series_frames", "Of the series under way, or else the last.");
    for (const char* kind : {"expected", "received", "written", "analysed"}) out.sample(series[kind], {{"kind", kind}});
    out.sample(series["missing_frames"], {{"kind", "missing"}});
    for (const auto& [name, help, pointer] : gauges)
        out.family(name, help.c_str()).sample(series[Json::json_pointer{pointer}]);
}

}  // namespace

std::string metrics_of(Daemon& daemon, const std::string& process) {
    Json status;
    add_status(daemon, status);
    Exposition out;
    add_daemon(out, status);
    // The label keeps a dead process's last value apart from its successor's, so that a rule can still read it.
    out.family("process_unfinished_series", "Series without a verdict, under a label that is new at each start.")
        .sample(status["unfinished_series"], {{"process", process}});
    add_gpus(out, daemon.broker().settings()->compute);
    add_totals(out, daemon.totals(), daemon.broker().publisher().page()->tally());
    add_flow(out, status, daemon.techniques().additions().gauges);
    return out.text();
}

}  // namespace beambroker::http
