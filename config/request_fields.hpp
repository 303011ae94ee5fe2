#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace beambroker {

/// An object in a request. A key that is absent or null gives nothing; any other fault is an Error that names the key.
class Fields {
public:
    /// A misspelt key must not turn into something that nobody asked for, so one that is not `known` throws.
    Fields(const nlohmann::json& object, std::string name, const std::vector<std::string>& known);

    const nlohmann::json* find(const char* key) const;
    const nlohmann::json* object(const char* key) const;
    std::optional<std::string> text(const char* key) const;
    std::optional<double> number(const char* key, double least, double greatest) const;
    std::optional<uint64_t> whole(const char* key, uint64_t least = 0, uint64_t greatest = UINT64_MAX) const;
    const nlohmann::json& all() const { return object_; }

    [[noreturn]] void refuse(const char* key, const std::string& expected) const;

private:
    const nlohmann::json& object_;
    std::string name_;
};

}  // namespace beambroker
