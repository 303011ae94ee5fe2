#pragma once

#include "analysis/technique.hpp"
#include "core/json.hpp"

namespace beambroker::http {

/// openapi.json, with a path for each command and each technique's parts of the page.
class ApiDescription {
public:
    explicit ApiDescription(const Techniques& techniques);

    std::string text() const { return dump(document_, 2); }
    /// Whether a command's key takes text, so that a query's "7" is not made a number.
    bool is_text_argument(const std::string& key) const {
        return arguments_.contains(key) && arguments_.at(key).at("type") == "string";
    }

private:
    Json operation_of(const CommandOutline& command, const std::string& method) const;
    Json path_of(const CommandOutline& command) const;

    Json document_;
    Json arguments_;  // their schemas, by key
};

}  // namespace beambroker::http
