#include "broker/control/status_json.hpp"

#include <nlohmann/json.hpp>

#include "broker/daemon.hpp"
#include "core/version.hpp"

namespace beambroker {
namespace {

Json fill_json(const QueueFill& fill) {
    return {{"items", fill.items}, {"bytes", fill.bytes}, {"capacity_bytes", fill.capacity_bytes}};
}

Json latest_json(const SeriesStatus* series) {
    if (series == nullptr || !series->latest) return {};
    Json latest{{"image_id", series->latest->frame_id}};
    for (size_t id = 0; id < series->latest->values.size(); ++id) {
        const Column& column = series->latest->layout->columns[id];
        if (column.path.starts_with(profiling_group)) continue;
        if (const auto* whole = std::get_if<int64_t>(&series->latest->values[id])) latest[column.name] = *whole;
        if (const auto* real = std::get_if<float>(&series->latest->values[id])) latest[column.name] = *real;
        if (const auto* real = std::get_if<double>(&series->latest->values[id])) latest[column.name] = *real;
    }
    return latest;
}

const char* state_of(const Daemon& daemon, const BrokerStatus& status) {
    if (daemon.stopping()) return "stopping";
    if (status.unfinished.empty()) return "idle";
    return std::ranges::any_of(status.unfinished, &SeriesStatus::receiving) ? "receiving" : "closing";
}

void add_series(Json& reply, const BrokerStatus& status) {
    reply["series"] = status.unfinished.empty() ? Json{} : to_json(status.unfinished.back().report);
    reply["last_series"] = status.last ? to_json(status.last->report) : Json{};
    reply["unfinished_series"] = status.unfinished.size();

    const SeriesStatus* analysed = status.last ? &*status.last : nullptr;
    for (const SeriesStatus& series : status.unfinished) analysed = series.latest ? &series : analysed;
    reply["latest_frame"] = latest_json(analysed);
    reply["stage_time_ms"] = Json::object();
    if (analysed == nullptr) return;
    for (const auto& [stage, seconds] : analysed->mean_stage_time_s) reply["stage_time_ms"][stage] = seconds * 1e3;
}

void add_flow(Json& reply, Daemon& daemon, const BrokerStatus& status) {
    const Rates& rates = daemon.rates();
    reply["rates"] = {{"received_Hz", rates.per_second(&Totals::frames_received)},
                      {"written_Hz", rates.per_second(&Totals::frames_written)},
                      {"analysed_Hz", rates.per_second(&Totals::frames_analysed)},
                      {"received_MB_per_s", rates.per_second(&Totals::bytes_received) / 1e6},
                      {"written_MB_per_s", rates.per_second(&Totals::bytes_written) / 1e6}};
    reply["queues"] = {{"buffer", fill_json(status.buffer)},
                       {"writer", fill_json(status.writer_queue)},
                       {"analysis", fill_json(status.analysis_queue)},
                       {"results", fill_json(status.results_queue)}};
    const Totals totals = daemon.broker().totals();
    reply["totals"] = {{"series", totals.series_finished},
                       {"received", totals.frames_received},
                       {"written", totals.frames_written},
                       {"analysed", totals.frames_analysed},
                       {"stray_messages", totals.strays}};
}

void add_machine(Json& reply, Daemon& daemon) {
    Broker& broker = daemon.broker();
    const Compute& compute = broker.workers().compute();
    reply["compute"] = {{"device", compute.use_gpu && !broker.fallbacks().device_lost() ? "gpu" : "cpu"},
                        {"description", broker.fallbacks().device_lost() ? "the GPU is lost" : compute.device},
                        {"workers", compute.workers}};
    for (const gpu::Fallback fallback : gpu::all_fallbacks) {
        reply["fallbacks"][gpu::name_of(fallback)] = broker.fallbacks().count(fallback);
    }
    for (const Ingest::Link& link : daemon.ingest().links()) {
        reply["input"].push_back({{"endpoint", link.endpoint}, {"connected", link.connected}});
    }
    const auto or_null = [](const std::optional<std::string>& text) { return text ? Json(*text) : Json{}; };
    reply["publish"] = {{"results", or_null(broker.publisher().results_endpoint())},
                        {"preview", or_null(broker.publisher().preview_endpoint())}};
    reply["version"] = program_version();
    reply["uptime_s"] = daemon.uptime_s();
}

Json fft_json(const fft::Selector::Status& status) {
    Json fields{{"backend", status.chosen ? Json(name_of(*status.chosen)) : Json{}},
                {"wanted", name_of(status.wanted)},
                {"probing", status.probing},
                {"available", Json::array()},
                {"unavailable", Json::object()}};
    for (const FftBackend backend : status.available) fields["available"].push_back(name_of(backend));
    for (const auto& [backend, reason] : status.unavailable) fields["unavailable"][name_of(backend)] = reason;
    return fields;
}

}  // namespace

void add_status(Daemon& daemon, Json& reply) {
    const BrokerStatus status = daemon.broker().status();
    const Problems::Summary problems = daemon.broker().problems().summary();
    reply["state"] = state_of(daemon, status);
    reply["health"] = name_of(problems.health);
    reply["problems"] = problems.lines;
    add_series(reply, status);
    add_flow(reply, daemon, status);
    add_machine(reply, daemon);
    reply["fft"] = fft_json(daemon.broker().fft().status());
    reply["settings_version"] = daemon.broker().settings()->version;
}

}  // namespace beambroker
