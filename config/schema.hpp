#pragma once

#include <nlohmann/json.hpp>

#include "config/settings.hpp"

namespace beambroker {

/// The JSON Schema that follows from the settings' declarations.
class SettingsSchema {
public:
    explicit SettingsSchema(const DeclarationsPtr& declarations);

    const std::string& text() const { return text_; }
    nlohmann::json defaults() const;
    /// Throws an Error with the key and what it should be. `settings` need not be complete.
    void check(const nlohmann::json& settings) const;
    /// Lays checked `changes` over complete `settings`, key by key. Lists and named regions are replaced whole.
    void merge(nlohmann::json& settings, const nlohmann::json& changes) const;

private:
    std::string text_;
    nlohmann::json root_;
};

}  // namespace beambroker
