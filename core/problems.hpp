#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/time.hpp"

namespace beambroker {

enum class Health { ok, warning, degraded };

const char* name_of(Health health);

/// What an operator should know now, one line per topic. Raising a problem also logs it, at most once in a few
/// seconds per topic, so that a fault on every frame cannot flood the log.
class Problems {
public:
    /// Something happened that the program coped with. It is shown for a minute.
    void warn(const std::string& topic, const std::string& text);
    /// The program does all its work, but something needs attention. It is shown until it is cleared.
    void caution(const std::string& topic, const std::string& text);
    /// The program cannot do all its work. It is shown until it is cleared.
    void raise(const std::string& topic, const std::string& text);
    void clear(const std::string& topic);

    struct Summary {
        Health health = Health::ok;
        std::vector<std::string> lines;
    };
    Summary summary(Clock::time_point now = Clock::now()) const;

private:
    struct Entry {
        Health health = Health::ok;
        std::string text;
        Clock::time_point until;
        std::optional<Clock::time_point> logged;
        size_t unlogged = 0;
    };
    void set(const std::string& topic, const std::string& text, Health health, Clock::time_point until);

    mutable std::mutex mutex_;
    std::map<std::string, Entry> entries_;
};

}  // namespace beambroker
