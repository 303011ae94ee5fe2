#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "broker/control/report_json.hpp"
#include "core/text.hpp"

namespace beambroker {

template <class T>
Json or_null(const std::optional<T>& value) {
    return value ? Json(*value) : Json{};
}

/// Null for an empty text.
inline Json text_or_null(const std::string& text) {
    return text.empty() ? Json{} : Json(valid_utf8(text));
}

}  // namespace beambroker
