#include "config/request_fields.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {

using nlohmann::json;

Fields::Fields(const json& object, std::string name, const std::vector<std::string>& known)
    : object_{object}, name_{std::move(name)} {
    if (!object.is_object()) fail("{} must be an object, with any of {}", name_, join(known, ", "));
    for (const auto& item : object.items()) {
        if (std::ranges::count(known, item.key()) > 0) continue;
        fail("{} does not take \"{}\"{}{}", name_, printable(item.key()), known.empty() ? "" : ", only ",
             join(known, ", "));
    }
}

void Fields::refuse(const char* key, const std::string& expected) const {
    const json* given = find(key);
    fail("{}: {} must be {}{}", name_, key, expected, given != nullptr ? ", not " + printable(given->dump()) : "");
}

const json* Fields::find(const char* key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
}

const json* Fields::object(const char* key) const {
    const json* value = find(key);
    if (value != nullptr && !value->is_object()) refuse(key, "an object");
    return value;
}

std::optional<std::string> Fields::text(const char* key) const {
    const json* value = find(key);
    if (value == nullptr) return std::nullopt;
    constexpr size_t longest = 4096;
    const auto* text = value->get_ptr<const std::string*>();
    if (text == nullptr || text->empty() || text->size() > longest || text->find('\0') != std::string::npos) {
        refuse(key, fmt::format("a text of 1 to {} bytes without NUL", longest));
    }
    return *text;
}

std::optional<double> Fields::number(const char* key, double least, double greatest) const {
    const json* value = find(key);
    if (value == nullptr) return std::nullopt;
    if (!value->is_number() || value->get<double>() < least || value->get<double>() > greatest) {
        refuse(key, fmt::format("a number from {} to {}", least, greatest));
    }
    return value->get<double>();
}

std::optional<uint64_t> Fields::whole(const char* key, uint64_t least, uint64_t greatest) const {
    const json* value = find(key);
    if (value == nullptr) return std::nullopt;
    if (!value->is_number_unsigned() || value->get<uint64_t>() < least || value->get<uint64_t>() > greatest) {
        refuse(key, fmt::format("a whole number from {}{}", least,
                                greatest == UINT64_MAX ? " up" : fmt::format(" to {}", greatest)));
    }
    return value->get<uint64_t>();
}

}  // namespace beambroker
