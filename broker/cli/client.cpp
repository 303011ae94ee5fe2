#include <thread>

#include <nlohmann/json.hpp>

#include "broker/cli/commands.hpp"
#include "broker/cli/status_table.hpp"
#include "broker/cli/terminal.hpp"
#include "broker/control/report_json.hpp"
#include "broker/control/status_socket.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::cli {
namespace {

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
[[noreturn]] void watch(const Client& client, bool as_json) {
    for (LiveText screen;; std::this_thread::sleep_for(std::chrono::milliseconds{500})) {
        std::string text;
        try {
            text = as_json ? dump(client.status()) : status_table(dump(client.status()));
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

std::string request_for(const std::string& command, const std::vector<std::string>& arguments) {
    Json request{{"command", command}};
    if (command == "set") {
        if (arguments.empty()) fail("set takes changes, such as analysis.spots.min_pixels=2");
        request["settings"] = Json::parse(changes_in(arguments));
    } else if (command == "apply_proposals") {
        request["parts"] = arguments;
    } else if (!arguments.empty()) {
        fail("only set and apply_proposals take further words");
    }
    return trim(command).starts_with('{') ? command : dump(request);
}

}  // namespace

int status(const SettingsSources& sources, const ClientOptions& options) {
    const Client client{sources, options};
    if (options.watch) watch(client, options.json);
    const Json reply = client.status();
    show(stdout, options.json ? dump(reply, 2) + '\n' : status_table(dump(reply)));
    return exit_ok;
}

int ctl(const SettingsSources& sources, const ClientOptions& options, const std::string& command,
        const std::vector<std::string>& arguments) {
    const bool quick = command == "status" || command == "settings";
    const Json reply = Client{sources, options, quick ? 3.0 : 60.0}.send(request_for(command, arguments));
    show(stdout, dump(reply, 2) + '\n');
    return reply["ok"] == true ? exit_ok : exit_error;
}

}  // namespace beambroker::cli
