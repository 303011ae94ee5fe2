#include "broker/control/status_json.hpp"

#include <filesystem>

#include <unistd.h>

#include "broker/daemon/daemon.hpp"
#include "core/identity.hpp"
#include "core/resident_memory.hpp"
#include "hdf5/hdf5.hpp"
#include "writer/writer.hpp"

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
    if (status.unfinished.empty()) return status.prepared ? "ready" : "idle";
    if (status.stalled) return "stalled";
    return std::ranges::any_of(status.unfinished, &SeriesStatus::receiving) ? "receiving" : "closing";
}

void add_series(Json& reply, const BrokerStatus& status) {
    reply["series"] = status.unfinished.empty() ? Json{} : to_json(status.unfinished.back());
    reply["last_series"] = status.last ? to_json(*status.last) : Json{};
    reply["prepared"] = status.prepared ? to_json(*status.prepared) : Json{};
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
    const Totals totals = daemon.totals();
    reply["totals"] = {{"series", totals.series_finished},
                       {"received", totals.frames_received},
                       {"written", totals.frames_written},
                       {"analysed", totals.frames_analysed},
                       {"stray_messages", totals.strays}};
}

std::vector<ranks::RankStatus> statuses_of(Daemon& daemon) {
    Broker& broker = daemon.broker();
    std::vector<ranks::RankStatus> statuses = daemon.peers().statuses();
    // Taken after the other ranks' counts, which therefore have no frame that this lacks.
    uint64_t received = broker.totals().frames_received;
    for (const ranks::RankStatus& status : statuses) received -= std::min(received, status.frames_received);
    statuses.insert(statuses.begin(), {ranks::Identity::own(""),
                                       ranks::State::of(broker.analysis(), broker.problems(), broker.budget(),
                                                        broker.writer(), &daemon.ingest()),
                                       received, broker.analysis().frames_analysed()});
    return statuses;
}

Json compute_json(const ranks::State& rank) {
    const link::State& state = rank.analysis.state;
    return {{"device", state.on_gpu ? "gpu" : "cpu"}, {"description", state.device}, {"workers", state.workers}};
}

Json process_json(const ranks::State& rank) {
    return {{"pid", rank.analysis.pid}, {"restarts", rank.analysis.restarts}};
}

Json rank_json(size_t rank, const ranks::RankStatus& status) {
    const ranks::State& state = status.state;
    Json fields{{"rank", rank},
                {"host", status.identity.host},
                {"pid", status.identity.pid},
                {"health", name_of(state.health)},
                {"problems", state.problems},
                {"analysis_process", process_json(state)},
                {"gpus", state.analysis.state.gpus},
                {"connected", !state.links.empty() && std::ranges::all_of(state.links, &Ingest::LinkState::connected)},
                {"received", status.frames_received},
                {"written", state.frames_written},
                {"analysed", status.frames_analysed},
                {"buffer", fill_json(state.buffer)},
                {"silent_s", status.silent_s}};
    fields.update(compute_json(state));
    return fields;
}

void add_ranks(Json& reply, const std::vector<ranks::RankStatus>& statuses) {
    reply["analysis_process"] = process_json(statuses.front().state);
    reply["compute"] = compute_json(statuses.front().state);
    for (size_t i = 0; i < gpu::all_fallbacks.size(); ++i) {
        uint64_t count = 0;
        for (const ranks::RankStatus& status : statuses) count += status.state.analysis.state.fallbacks.at(i);
        reply["fallbacks"][gpu::name_of(gpu::all_fallbacks.at(i))] = count;
    }
    reply["ranks"] = Json::array();
    for (size_t rank = 0; rank < statuses.size(); ++rank) {
        for (const Ingest::LinkState& link : statuses[rank].state.links) {
            reply["input"].push_back({{"endpoint", link.endpoint}, {"connected", link.connected}});
            if (statuses.size() > 1) reply["input"].back()["rank"] = rank;
        }
        if (statuses.size() > 1) reply["ranks"].push_back(rank_json(rank, statuses[rank]));
    }
}

void add_machine(Json& reply, Daemon& daemon) {
    const Broker& broker = daemon.broker();
    add_ranks(reply, statuses_of(daemon));
    reply["publish"] = {{"results", or_null(broker.publisher().results_endpoint())},
                        {"preview", or_null(broker.publisher().preview_endpoint())}};
    reply["http"] = or_null(daemon.addresses().http_url);
    reply["version"] = program_version();
    reply["uptime_s"] = daemon.uptime_s();
}

Json storage_json(Writer* writer) {
    if (writer == nullptr) return {};
    return {{"directory", writer->directory().string()},
            {"free_bytes", or_null(writer->alarms().free_bytes())},
            {"to_recover", writer->alarms().unfinished()}};
}

Json relay_json(const Relay* relay) {
    if (relay == nullptr) return {};
    const Relay::Status status = relay->status();
    return {{"endpoint", status.endpoint},
            {"sent", status.sent},
            {"left_out", status.left_out},
            {"queued_bytes", status.queued_bytes}};
}

/// What the recording process and the analysis process hold together. None of it should grow with the number of series.
Json resources_json(const AnalysisStatus& analysis) {
    uint64_t descriptors = 0;
    for (const std::string& process : {std::string{"/proc/self"}, fmt::format("/proc/{}", analysis.pid)}) {
        // With no descriptor left to look with, the status must still be given.
        std::error_code error;
        for (std::filesystem::directory_iterator entry{process + "/fd", error}; entry != end(entry);
             entry.increment(error))
            ++descriptors;
    }
    return {{"memory_bytes", resident_bytes_with(analysis.pid)},
            {"descriptors", descriptors},
            {"hdf5_ids", h5::Id::count() + analysis.state.hdf5_ids}};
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

Json to_json(const SeriesStatus& series) {
    constexpr std::array phases{"prepared", "receiving", "closing", "finished", "withdrawn"};
    Json fields = to_json(series.report);
    if (!series.started()) fields["series_id"] = fields["series_unique_id"] = nullptr;
    fields["name"] = text_or_null(series.name);
    fields["phase"] = phases.at(static_cast<size_t>(series.phase));
    return fields;
}

void add_status(Daemon& daemon, Json& reply) {
    // Taken first, so that a client that follows the events from here on misses nothing.
    const uint64_t last_event = daemon.broker().series().events().last_number();
    const BrokerStatus status = daemon.status();
    const Problems::Summary problems = daemon.problems();
    reply["state"] = state_of(daemon, status);
    reply["health"] = name_of(problems.health);
    reply["problems"] = problems.lines;
    add_series(reply, status);
    add_flow(reply, daemon, status);
    add_machine(reply, daemon);
    reply["storage"] = storage_json(daemon.broker().writer());
    reply["relay"] = relay_json(daemon.relay());
    const AnalysisStatus analysis = daemon.broker().analysis().status();
    reply["resources"] = resources_json(analysis);
    reply["restart_pending"] = daemon.restart_wanted();
    reply["last_event"] = last_event;
    reply["fft"] = fft_json(analysis.state.fft);
    reply["settings_version"] = daemon.broker().settings()->version;
}

}  // namespace beambroker
