#include "broker/http/openapi.hpp"

#include <fmt/core.h>

#include "broker/control/commands.hpp"
#include "broker/http/message.hpp"
#include "core/version.hpp"

namespace beambroker::http {
namespace {

Json path_of_part(const Additions::PagePart& part) {
    Json get = Json::parse(R"({"responses": {"200": {"description": "Done.", "content": {"application/cbor": {}}},
                                             "default": {"$ref": "#/components/responses/Refusal"}}})");
    get["operationId"] = "get_live_" + part.name;
    get["summary"] = part.summary;
    if (!part.option.empty()) {
        get["parameters"].push_back({{"name", part.option},
                                     {"in", "query"},
                                     {"description", part.option_description},
                                     {"schema", {{"type", "boolean"}}}});
    }
    return {{"get", get}};
}

}  // namespace

Json ApiDescription::operation_of(const CommandOutline& command, const std::string& method) const {
    const Json& schemas = document_.at("components").at("schemas");
    const Json reply{{"$ref", "#/components/schemas/" + (schemas.contains(command.name) ? command.name : "Reply")}};
    return {{"operationId", method + '_' + command.name},
            {"summary", command.summary},
            {"responses",
             {{"200", {{"description", "Done."}, {"content", {{json_type, {{"schema", reply}}}}}}},
              {"default", {{"$ref", "#/components/responses/Refusal"}}}}}};
}

Json ApiDescription::path_of(const CommandOutline& command) const {
    Json parameters = Json::array();
    Json body{{"type", "object"}, {"additionalProperties", false}, {"properties", Json::object()}};
    for (const std::string& key : command.arguments) {
        body["properties"][key] = arguments_.at(key);
        parameters.push_back({{"name", key}, {"in", "query"}, {"schema", arguments_.at(key)}});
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

ApiDescription::ApiDescription(const Techniques& techniques) {
    document_ = Json::parse(
#include "openapi_text.inc"
    );
    Json& schemas = document_["components"]["schemas"];
    arguments_ = schemas["Arguments"]["properties"];
    schemas.erase("Arguments");
    document_["info"]["version"] = program_version();
    const Additions& added = techniques.additions();
    for (const auto& [key, schema] : added.arguments) arguments_[key] = Json::parse(schema);
    for (const std::string& milestone : added.milestones) arguments_["until"]["enum"].push_back(milestone);
    for (const Additions::PagePart& part : added.page_parts)
        document_["paths"][fmt::format("{}live/{}", api_root, part.name)] = path_of_part(part);
    for (const CommandOutline& command : command_outlines(techniques)) {
        const Json path = path_of(command);
        document_["paths"][api_root + command.name] = path;
    }
}

}  // namespace beambroker::http
