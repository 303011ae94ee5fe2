#include "broker/control/commands.hpp"

#include <algorithm>
#include <future>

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
    CommandOutline outline;
    Answer at_once = nullptr;
    Answer slowly = nullptr;  ///< it may touch files or work for seconds, so it runs on the control thread
    Pending (*later)(Daemon&, const Fields&) = nullptr;
};

const std::vector<Command>& commands() {
    constexpr bool reads = false;
    constexpr bool changes = true;
    static const std::vector<Command> all{
        {.outline{"status", "What the daemon is doing.", reads}, .at_once = answer_status},
        {.outline{"settings", "The settings in use.", reads}, .at_once = answer_settings},
        {.outline{"set", "Change settings.", changes, {"settings"}}, .slowly = answer_set},
        {.outline{"reload", "Read the settings files again.", changes}, .slowly = answer_reload},
        {.outline{"proposals", "The beam centre and mask that the frames suggest.", reads}, .slowly = answer_proposals},
        {.outline{"apply_proposals", "Take those up.", changes, {"parts"}}, .slowly = answer_apply_proposals},
        {.outline{"prepare",
                  "Book the next series, and reserve its name.",
                  changes,
                  {"name", "group", "mode", "sample", "goniometer", "metadata", "frames", "series_id", "settings",
                   "request_id", "expires_s", "grid", "saxs", "tomography", "first_frame"}},
         .slowly = answer_prepare},
        {.outline{
             "wait", "Wait for a series.", reads, {"run_id", "name", "series_id", "until", "flushed", "timeout_s"}},
         .later = begin_wait},
        {.outline{"events", "What has happened to series.", reads, {"after", "timeout_s"}}, .later = begin_events},
        {.outline{"abort", "Withdraw or cut short a series.", changes, {"run_id", "name", "series_id"}},
         .later = begin_abort},
        {.outline{"end", "End a series, as an end message would.", changes, {"run_id", "name", "series_id"}},
         .later = begin_end},
        {.outline{"monitor",
                  "Give the beam's intensity, for small-angle curves.",
                  changes,
                  {"value", "values", "first_frame", "run_id", "name", "series_id"}},
         .at_once = answer_monitor},
        {.outline{"history", "The series that are over.", reads, {"count"}}, .later = begin_history},
        {.outline{"restart", "Exit for a restart, once no series is open.", changes}, .at_once = answer_restart}};
    return all;
}

Request parse_request(std::string_view text) {
    constexpr const char* form = R"(a request is a JSON object with a command, such as {"command": "status"})";
    Request request = with_context(form, [&] { return parse_json(text); });
    if (!request.is_object() || !request.contains("command") || !request["command"].is_string()) throw Error{form};
    return request;
}

const Command& find_command(const std::string& name) {
    std::vector<std::string> names;
    for (const Command& command : commands()) {
        if (command.outline.name == name) return command;
        names.push_back(command.outline.name);
    }
    fail("unknown command \"{}\"; the commands are {}", printable(name), join(names, ", "));
}

std::string refusal(const std::exception& error) {
    Json fields{{"ok", false}, {"error", error.what()}};
    if (dynamic_cast<const NeedsToken*>(&error) != nullptr) fields["needs_token"] = true;
    return dump(fields);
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

/// Runs a step of a command, and notes the reason if it refuses a `prepare`.
template <class Step>
auto noting_refusal(Daemon& daemon, const Command& command, const Request& arguments, const Step& step) {
    try {
        return step();
    } catch (const std::exception& error) {
        if (command.outline.name == "prepare") note_refused_prepare(daemon, arguments, error.what());
        throw;
    }
}

void answer_later(Daemon& daemon, const Pending& pending, const StatusSocket::Reply& reply) {
    const auto attempt = [pending, reply](Waiters::Pressure pressure) {
        return try_reply(reply, [&](Json& fields) { return pending.attempt(pressure, fields); });
    };
    daemon.waiters().add(attempt, Clock::now() + from_seconds(pending.timeout_s));
}

}  // namespace

std::vector<CommandOutline> command_outlines() {
    std::vector<CommandOutline> outlines(commands().size());
    std::ranges::transform(commands(), outlines.begin(), &Command::outline);
    return outlines;
}

void answer_command(Daemon& daemon, std::string_view text, Caller caller, const StatusSocket::Reply& reply) {
    try {
        const auto arguments = std::make_shared<Request>(parse_request(text));
        const auto name = arguments->at("command").get<std::string>();
        const Command& command = find_command(name);
        const CommandOutline& outline = command.outline;
        if (const Request& token = (*arguments)["token"]; token.is_string()) caller.token = token.get<std::string>();
        if (outline.changes) daemon.access().check(caller);
        arguments->erase("command");
        arguments->erase("token");
        // These two change nothing, so they overlook what else a client sends.
        if (outline.name == "status" || outline.name == "settings") arguments->clear();
        const Fields request = noting_refusal(daemon, command, *arguments,
                                              [&] { return Fields{*arguments, outline.name, outline.arguments}; });
        if (command.later != nullptr) return answer_later(daemon, command.later(daemon, request), reply);

        const auto work = [&daemon, &command, arguments, request, reply] {
            try_reply(reply, [&](Json& fields) {
                const Answer answer = command.at_once != nullptr ? command.at_once : command.slowly;
                noting_refusal(daemon, command, *arguments, [&] { answer(daemon, request, fields); });
                return true;
            });
        };
        if (command.at_once != nullptr) return work();
        if (!daemon.try_control(work)) fail("too many commands are waiting; try again");
    } catch (const std::exception& error) {
        reply(refusal(error));
    }
}

std::string run_command(Daemon& daemon, std::string_view text, Caller caller) {
    auto promise = std::make_shared<std::promise<std::string>>();
    std::future<std::string> answer = promise->get_future();
    answer_command(daemon, text, std::move(caller),
                   [promise = std::move(promise)](std::string reply) { promise->set_value(std::move(reply)); });
    return answer.get();
}

}  // namespace beambroker
