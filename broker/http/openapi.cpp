#include "broker/http/openapi.hpp"

#include <nlohmann/json.hpp>

#include "broker/control/commands.hpp"
#include "broker/control/report_json.hpp"
#include "broker/http/message.hpp"
#include "core/version.hpp"

namespace beambroker::http {
namespace {

const Json& frame_document() {
    static const Json document = Json::parse(
#include "openapi_text.inc"
    );
    return document;
}

const Json& argument_schemas() {
    return frame_document().at("components").at("schemas").at("Arguments").at("properties");
}

Json operation_of(const CommandOutline& command, const std::string& method) {
    const Json& schemas = frame_document().at("components").at("schemas");
    const Json reply{{"$ref", "#/components/schemas/" + (schemas.contains(command.name) ? command.name : "Reply")}};
    return {{"operationId", method + '_' + command.name},
            {"summary", command.summary},
            {"responses",
             {{"200", {{"description", "Done."}, {"content", {{json_type, {{"schema", reply}}}}}}},
              {"default", {{"$ref", "#/components/responses/Refusal"}}}}}};
}

Json path_of(const CommandOutline& command) {
    Json parameters = Json::array();
    Json body{{"type", "object"}, {"additionalProperties", false}, {"properties", Json::object()}};
    for (const std::string& key : command.arguments) {
        body["properties"][key] = argument_schemas().at(key);
        parameters.push_back({{"name", key}, {"in", "query"}, {"schema", argument_schemas().at(key)}});
    }
    Json path{{"post", operation_of(command, "post")}};
    path["post"]["requestBody"] = {{"required", true}, {"content", {{json_type, {{"schema", body}}}}}};
    if (command.changes) {
        path["post"]["security"] = Json::parse(R"([{"token": []}, {}])");
    } else {
        path["get"] = operation_of(command, "get");
        path["get"]["parameters"] = parameters;
    }
    return path;
}

}  // namespace

std::string openapi_text() {
    Json document = frame_document();
    document["info"]["version"] = program_version();
    for (const CommandOutline& command : command_outlines())
        document["paths"][api_root + command.name] = path_of(command);
    document["components"]["schemas"].erase("Arguments");
    return dump(document, 2);
}

bool is_text_argument(const std::string& key) {
    return argument_schemas().contains(key) && argument_schemas().at(key).at("type") == "string";
}

}  // namespace beambroker::http
