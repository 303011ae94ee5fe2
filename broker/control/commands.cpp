#include "broker/control/commands.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "broker/control/series_commands.hpp"
#include "broker/control/status_json.hpp"
#include "broker/daemon.hpp"
#include "broker/stream/json_text.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using Request = nlohmann::json;

void answer_status(Daemon& daemon, const Fields& /*request*/, Json& reply) {
    add_status(daemon, reply);
}

void answer_settings(Daemon& daemon, const Fields& /*request*/, Json& reply) {
    const SettingsPtr settings = daemon.broker().settings();
    reply["settings_version"] = settings->version;
    reply["settings"] = Json::parse(settings->json);
}

void add_change(const Broker::Change& change, Json& reply) {
    reply["settings_version"] = change.settings_version;
    reply["warnings"] = change.warnings;
}

void answer_set(Daemon& daemon, const Fields& request, Json& reply) {
    const Request* changes = request.find("settings");
    if (changes == nullptr || !changes->is_object()) {
        fail(R"(set takes the changes, such as "settings": {{"analysis": {{"spots": {{"min_pixels": 2}}}}}})");
    }
    add_change(daemon.change_settings(changes->dump()), reply);
}

void answer_reload(Daemon& daemon, const Fields& /*request*/, Json& reply) {
    add_change(daemon.reload_settings(), reply);
}

ProposalPtr add_proposal(Daemon& daemon, Json& reply) {
    ProposalPtr found = daemon.broker().wait_for_proposal();
    if (!found) fail("no frames have been added up; set analysis.beam.enabled to true, and record some");
    reply["series_id"] = found->series_id;
    reply["beam"] = to_json(report_of(found->proposal));
    return found;
}

void answer_proposals(Daemon& daemon, const Fields& /*request*/, Json& reply) {
    add_proposal(daemon, reply);
}

void answer_apply_proposals(Daemon& daemon, const Fields& request, Json& reply) {
    const Request named = request.all().value("parts", Request::array());
    if (!named.is_array() ||
        !std::all_of(named.begin(), named.end(), [](const auto& part) { return part.is_string(); })) {
        fail(R"(parts is a list, such as ["shadow", "hot_pixels"])");
    }
    auto parts = named.get<std::vector<std::string>>();
    const ProposalPtr found = add_proposal(daemon, reply);
    add_change(daemon.change_settings(changes_for(*found, *daemon.broker().settings(), parts)), reply);
    reply["applied"] = parts;
}

void answer_restart(Daemon& daemon, const Fields& /*request*/, Json& reply) {
    daemon.request_restart("it was asked for");
    reply["waiting_for_series"] = !daemon.broker().series().empty();
}

using Answer = void (*)(Daemon&, const Fields&, Json& reply);

/// It has one of the three ways to answer.
struct Command {
    std::string name;
    std::vector<std::string> arguments;
    Answer at_once = nullptr;
    Answer slowly = nullptr;  ///< it may touch files or work for seconds, so it runs on the control thread
    Pending (*later)(Daemon&, const Fields&) = nullptr;
};

const std::vector<Command>& commands() {
    static const std::vector<Command> all{
        {.name = "status", .at_once = answer_status},
        {.name = "settings", .at_once = answer_settings},
        {.name = "set", .arguments = {"settings"}, .slowly = answer_set},
        {.name = "reload", .slowly = answer_reload},
        {.name = "proposals", .slowly = answer_proposals},
        {.name = "apply_proposals", .arguments = {"parts"}, .slowly = answer_apply_proposals},
        {.name = "prepare",
         .arguments = {"name", "group", "mode", "sample", "goniometer", "metadata", "frames", "series_id", "settings",
                       "request_id", "expires_s", "grid", "saxs", "tomography", "first_frame"},
         .slowly = answer_prepare},
        {.name = "wait",
         .arguments = {"run_id", "name", "series_id", "until", "flushed", "timeout_s"},
         .later = begin_wait},
        {.name = "events", .arguments = {"after", "timeout_s"}, .later = begin_events},
        {.name = "abort", .arguments = {"run_id", "name", "series_id"}, .later = begin_abort},
        {.name = "end", .arguments = {"run_id", "name", "series_id"}, .later = begin_end},
        {.name = "monitor",
         .arguments = {"value", "values", "first_frame", "run_id", "name", "series_id"},
         .at_once = answer_monitor},
        {.name = "history", .arguments = {"count"}, .later = begin_history},
        {.name = "restart", .at_once = answer_restart}};
    return all;
}

Request parse_request(std::string_view text) {
    constexpr const char* form = R"(a request is a JSON object with a command, such as {"command": "status"})";
    Request request = with_context(form, [&] { return parse_json(text); });
    if (!request.is_object() || !request.contains("command") || !request["command"].is_string()) throw Error{form};
    return request;
}

const Command& find_command(const std::string& name) {
    const auto command = std::ranges::find(commands(), name, &Command::name);
    if (command != commands().end()) return *command;
    std::vector<std::string> names(commands().size());
    std::ranges::transform(commands(), names.begin(), &Command::name);
    fail("unknown command \"{}\"; the commands are {}", printable(name), join(names, ", "));
}

std::string refusal(const std::exception& error) {
    return dump({{"ok", false}, {"error", error.what()}});
}

/// Sends what `fill` makes of the reply, or its error. False if it made nothing yet.
bool try_reply(const StatusSocket::Reply& reply, const std::function<bool(Json&)>& fill) {
    try {
        Json fields{{"ok", true}};
        if (!fill(fields)) return false;
        reply(dump(fields));
    } catch (const std::exception& error) {
        reply(refusal(error));
    }
    return true;
}

void answer_later(Daemon& daemon, const Pending& pending, const StatusSocket::Reply& reply) {
    const auto attempt = [pending, reply](Waiters::Pressure pressure) {
        return try_reply(reply, [&](Json& fields) { return pending.attempt(pressure, fields); });
    };
    daemon.waiters().add(attempt, Clock::now() + from_seconds(pending.timeout_s));
}

}  // namespace

void answer_command(Daemon& daemon, std::string_view text, const StatusSocket::Reply& reply) {
    try {
        const auto arguments = std::make_shared<Request>(parse_request(text));
        const Command& command = find_command(arguments->at("command").get<std::string>());
        arguments->erase("command");
        // These two change nothing, so they overlook what else a client sends.
        if (command.name == "status" || command.name == "settings") arguments->clear();
        const Fields request{*arguments, command.name, command.arguments};
        if (command.later != nullptr) return answer_later(daemon, command.later(daemon, request), reply);

        const auto work = [&daemon, &command, arguments, request, reply] {
            try_reply(reply, [&](Json& fields) {
                (command.at_once != nullptr ? command.at_once : command.slowly)(daemon, request, fields);
                return true;
            });
        };
        if (command.at_once != nullptr) return work();
        if (!daemon.try_control(work)) fail("too many commands are waiting; try again");
    } catch (const std::exception& error) {
        reply(refusal(error));
    }
}

}  // namespace beambroker
