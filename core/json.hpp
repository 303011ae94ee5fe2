#pragma once

#include <optional>

#include <nlohmann/json.hpp>

#include "core/report.hpp"
#include "core/text.hpp"

namespace beambroker {

/// JSON text, whatever bytes its strings hold.
inline std::string dump(const Json& value, int indent = -1) {
    return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

template <class T>
Json or_null(const std::optional<T>& value) {
    return value ? Json(*value) : Json{};
}

/// Null for an empty text.
inline Json text_or_null(const std::string& text) {
    return text.empty() ? Json{} : Json(valid_utf8(text));
}

/// JSON has null for a number that is not finite.
inline double real_in(const Json& value) {
    return value.is_number() ? value.get<double>() : std::nan("");
}

/// A summary that is put into JSON only if somebody asks for it.
template <class Report>
Summary summary_of(Report report) {
    return [kept = std::move(report)](Json& fields) { fields = to_json(kept); };
}

}  // namespace beambroker
