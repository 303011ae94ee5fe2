#include "broker/control/commands.hpp"

#include <array>

#include <nlohmann/json.hpp>

#include "broker/control/status_json.hpp"
#include "broker/daemon.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using Request = nlohmann::json;

void answer_status(Daemon& daemon, const Request& /*request*/, Json& reply) {
    add_status(daemon, reply);
}

void answer_settings(Daemon& daemon, const Request& /*request*/, Json& reply) {
    const SettingsPtr settings = daemon.broker().settings();
    reply["settings_version"] = settings->version;
    reply["settings"] = Json::parse(settings->json);
}

void add_change(const Daemon::Change& change, Json& reply) {
    reply["settings_version"] = change.settings_version;
    reply["warnings"] = change.warnings;
}

void answer_set(Daemon& daemon, const Request& request, Json& reply) {
    if (!request.contains("settings") || !request["settings"].is_object()) {
        fail(R"(set takes the changes, such as "settings": {{"analysis": {{"spots": {{"min_pixels": 2}}}}}})");
    }
    add_change(daemon.change_settings(request["settings"].dump()), reply);
}

void answer_reload(Daemon& daemon, const Request& /*request*/, Json& reply) {
    add_change(daemon.reload_settings(), reply);
}

ProposalPtr add_proposal(Daemon& daemon, Json& reply) {
    ProposalPtr found = daemon.broker().wait_for_proposal();
    if (!found) fail("no frames have been added up; set analysis.beam.enabled to true, and record some");
    reply["series_id"] = found->series_id;
    reply["beam"] = to_json(report_of(found->proposal));
    return found;
}

void answer_proposals(Daemon& daemon, const Request& /*request*/, Json& reply) {
    add_proposal(daemon, reply);
}

void answer_apply_proposals(Daemon& daemon, const Request& request, Json& reply) {
    const Request named = request.value("parts", Request::array());
    if (!named.is_array() ||
        !std::all_of(named.begin(), named.end(), [](const auto& part) { return part.is_string(); })) {
        fail(R"(parts is a list, such as ["shadow", "hot_pixels"])");
    }
    auto parts = named.get<std::vector<std::string>>();
    const ProposalPtr found = add_proposal(daemon, reply);
    add_change(daemon.change_settings(changes_for(*found, *daemon.broker().settings(), parts)), reply);
    reply["applied"] = parts;
}

struct Command {
    const char* name;
    void (*answer)(Daemon&, const Request&, Json& reply);
    bool slow;             ///< it may read files or work for seconds, so it is answered from the control thread
    const char* argument;  ///< the one other key that its request may have
};

constexpr std::array<Command, 6> commands{{{"status", answer_status, false, ""},
                                           {"settings", answer_settings, false, ""},
                                           {"set", answer_set, true, "settings"},
                                           {"reload", answer_reload, true, ""},
                                           {"proposals", answer_proposals, true, ""},
                                           {"apply_proposals", answer_apply_proposals, true, "parts"}}};

Request parse_request(std::string_view text) {
    constexpr size_t longest_bytes = 1'000'000;
    if (text.size() > longest_bytes) fail("a request may have at most {} bytes", longest_bytes);
    const auto limit_depth = [](int depth, Request::parse_event_t /*event*/, const Request& /*parsed*/) {
        constexpr int deepest = 32;
        if (depth > deepest) fail("a command may be nested at most {} deep", deepest);
        return true;
    };
    Request request = Request::parse(text, limit_depth, false);
    if (!request.is_object() || !request.contains("command") || !request["command"].is_string()) {
        fail(R"(a request is a JSON object with a command, such as {{"command": "status"}})");
    }
    return request;
}

const Command& find_command(const Request& request) {
    const auto& name = request["command"].get_ref<const std::string&>();
    const auto* command = std::ranges::find(commands, name, &Command::name);
    if (command == commands.end()) {
        std::vector<std::string> names(commands.size());
        std::ranges::transform(commands, names.begin(), &Command::name);
        fail("unknown command \"{}\"; the commands are {}", printable(name), join(names, ", "));
    }
    // A misspelt argument must not turn into a change that nobody asked for.
    for (const auto& item : request.items()) {
        if (!command->slow || item.key() == "command" || item.key() == command->argument) continue;
        fail("{} does not take \"{}\"{}{}", name, printable(item.key()), *command->argument != 0 ? ", only " : "",
             command->argument);
    }
    return *command;
}

std::string refusal(const std::exception& error) {
    return dump({{"ok", false}, {"error", error.what()}});
}

std::string answer(Daemon& daemon, const Command& command, const Request& request) {
    try {
        Json reply{{"ok", true}};
        command.answer(daemon, request, reply);
        return dump(reply);
    } catch (const std::exception& error) {
        return refusal(error);
    }
}

}  // namespace

void answer_command(Daemon& daemon, std::string_view text, const StatusSocket::Reply& reply) {
    try {
        const auto request = std::make_shared<const Request>(parse_request(text));
        const Command& command = find_command(*request);
        const auto work = [&daemon, &command, request, reply] { reply(answer(daemon, command, *request)); };
        if (!command.slow) return work();
        if (!daemon.try_control(work)) fail("too many commands are waiting; try again");
    } catch (const std::exception& error) {
        reply(refusal(error));
    }
}

}  // namespace beambroker
