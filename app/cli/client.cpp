#include <filesystem>
#include <thread>

#include "app/cli/commands.hpp"
#include "app/cli/status_table.hpp"
#include "broker/control/series_commands.hpp"
#include "broker/control/status_socket.hpp"
#include "broker/daemon/access.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace beambroker::cli {
namespace {

struct ClientOptions {
    std::string command;
    std::vector<std::string> arguments;
    std::optional<std::string> endpoint;
    std::optional<double> timeout_s;
    std::optional<std::string> token_file;
    bool json = false;
    bool watch = false;
};

class Client {
public:
    Client(const SettingsSources& sources, const ClientOptions& options, double usual_timeout_s = 3)
        : endpoint_{options.endpoint ? *options.endpoint : status_endpoint_in(sources)},
          timeout_{
              std::chrono::ceil<std::chrono::milliseconds>(from_seconds(options.timeout_s.value_or(usual_timeout_s)))} {
    }

    Json send(const std::string& request) const {
        Json reply = Json::parse(ask(endpoint_, request, timeout_), nullptr, false);
        if (!reply.is_object() || !reply.contains("ok")) fail("what answers at {} is not beambroker", endpoint_);
        return reply;
    }

    Json status() const {
        Json reply = send(R"({"command": "status"})");
        if (reply["ok"] != true) fail("the daemon refused: {}", dump(reply["error"]));
        return reply;
    }

private:
    std::string endpoint_;
    std::chrono::milliseconds timeout_;
};

/// It outlasts a restart of the daemon. JSON comes as one line for each answer.
[[noreturn]] void watch(const Client& client, bool as_json, const Techniques& techniques) {
    for (LiveText screen;; std::this_thread::sleep_for(std::chrono::milliseconds{500})) {
        std::string text;
        try {
            text = as_json ? dump(client.status()) : status_table(client.status(), techniques);
        } catch (const Error& error) {
            text = as_json ? dump({{"ok", false}, {"error", error.what()}}) : std::string{error.what()} + '\n';
        }
        if (as_json) {
            show(stdout, text + '\n');
        } else {
            screen.draw(text);
        }
    }
}

/// "a.b=JSON", where a bare word is text.
void add_argument(Json& request, const std::string& argument) {
    const size_t equals = argument.find('=');
    if (equals == 0 || equals == std::string::npos) fail("\"{}\" is not of the form KEY=VALUE", printable(argument));
    const std::string path = argument.substr(0, equals);
    const std::string text = argument.substr(equals + 1);
    Json* place = &request;
    for (size_t from = 0; from <= path.size();) {
        const size_t to = std::min(path.find('.', from), path.size());
        if (!place->is_object()) *place = Json::object();
        place = &(*place)[path.substr(from, to - from)];
        from = to + 1;
    }
    // These are texts even where they look like numbers.
    const bool always_text = path == "name" || path == "mode" || path == "group" || path == "request_id" ||
                             path == "sample.name" || path == "saxs.buffer";
    const Json value = Json::parse(text, nullptr, false);
    *place = value.is_discarded() || (always_text && value.is_number()) ? Json(text) : value;
}

std::string request_for(const std::string& command, const std::vector<std::string>& arguments) {
    if (trim(command).starts_with('{')) {
        if (!arguments.empty()) fail("a whole request takes no further words");
        return command;
    }
    Json request{{"command", command}};
    if (command == "set") {
        if (arguments.empty()) fail("set takes changes, such as analysis.spots.min_pixels=2");
        request["settings"] = Json::parse(changes_in(arguments));
    } else if (command == "apply_proposals") {
        request["parts"] = arguments;
    } else {
        if (!arguments.empty() && (command == "status" || command == "settings"))
            fail("{} takes no further words", command);
        for (const std::string& argument : arguments) add_argument(request, argument);
    }
    return dump(request);
}

double usual_timeout_s(const std::string& request_text) {
    Json request = Json::parse(request_text, nullptr, false);
    if (!request.is_object() || request["command"] == "status" || request["command"] == "settings") return 3;
    if (request["timeout_s"].is_number()) return std::clamp(request["timeout_s"].get<double>(), 0.0, 1e6) + 3;
    return request["command"] == "wait" ? usual_wait_s + 3 : 60;
}

int status(const SettingsSources& sources, const ClientOptions& options) {
    const Client client{sources, options};
    if (options.watch) watch(client, options.json, techniques_of(sources.declarations));
    const Json reply = client.status();
    show(stdout, options.json ? dump(reply, 2) + '\n' : status_table(reply, techniques_of(sources.declarations)));
    return exit_ok;
}

int ctl(const SettingsSources& sources, const ClientOptions& options) {
    const std::string request = request_for(options.command, options.arguments);
    const Client client{sources, options, usual_timeout_s(request)};
    Json reply = client.send(request);
    // The file is opened only now, since whoever may only look may not be able to read it.
    if (reply.contains("needs_token")) {
        // It may be the token itself, which no message must repeat.
        if (std::error_code error;
            options.token_file && !std::filesystem::exists(*options.token_file, error) && !error) {
            fail("--token-file: there is no such file; give the file's path, not the token");
        }
        if (const auto file = options.token_file ? options.token_file : token_file_in(sources)) {
            Json with_token = Json::parse(request);
            with_token["token"] = read_token(*file);
            reply = client.send(dump(with_token));
        }
    }
    show(stdout, dump(reply, 2) + '\n');
    if (reply["ok"] != true) return exit_error;
    // So that a shell script can go on only with a good series.
    const Json verdict = options.command == "wait" ? reply["series"]["verdict"] : Json{};
    if (verdict == "failed") return exit_error;
    return verdict == "incomplete" ? exit_incomplete : exit_ok;
}

}  // namespace

void add_clients(CommandLine& line) {
    auto& options = line.keep<ClientOptions>();
    auto& watcher = line.command_with_settings("status", "Show what the daemon is doing",
                                               [&] { return status(line.sources, options); });
    auto& control =
        line.command_with_settings("ctl", "Send a command to the daemon", [&] { return ctl(line.sources, options); });
    for (CLI::App* command : {&watcher, &control}) {
        command->add_option("--endpoint", options.endpoint, "The status socket, instead of the settings'");
        add_number(*command, "--timeout", options.timeout_s,
                   "Seconds to wait for the answer [3; 60 for a slow command; more for wait]", 0.001, 1e5);
    }
    watcher.add_flag("--json", options.json, "Print the daemon's answer as JSON");
    watcher.add_flag("--watch", options.watch, "Keep showing it, twice a second");
    control
        .add_option("command", options.command,
                    "status, settings, set, reload, prepare, wait, events, end, abort, monitor, history, restart, "
                    "proposals, apply_proposals, or a whole request in JSON")
        ->required();
    control.add_option("--token-file", options.token_file, "Has the token for changes [access.token_file]")
        ->type_name("FILE")
        ->envname("BEAMBROKER_TOKEN_FILE");
    control.add_option("argument", options.arguments,
                       "KEY=JSON, where a bare word is text; for apply_proposals, center, shadow or hot_pixels");
}

}  // namespace beambroker::cli
