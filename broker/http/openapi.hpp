#pragma once

#include "analysis/technique.hpp"
#include "core/json.hpp"

namespace beambroker::http {

struct ApiDescription {
    Json document;   ///< openapi.json, with a path for each command and each technique's parts of the page
    Json arguments;  ///< the schemas of the commands' keys

    /// Whether a command's key takes text, so that a query's "7" is not made a number.
    bool is_text_argument(const std::string& key) const {
        return arguments.contains(key) && arguments.at(key).at("type") == "string";
    }
};

ApiDescription describe_api(const Techniques& techniques);

}  // namespace beambroker::http
