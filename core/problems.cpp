#include "core/problems.hpp"

#include <algorithm>
#include <array>

#include "core/log.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

constexpr std::chrono::seconds warning_lifetime{60};
constexpr std::chrono::seconds log_interval{2};

}  // namespace

const char* name_of(Health health) {
    constexpr std::array names{"ok", "warning", "degraded"};
    return names.at(static_cast<size_t>(health));
}

void Problems::warn(const std::string& topic, const std::string& text) {
    set(topic, text, Health::warning, Clock::now() + warning_lifetime);
}

void Problems::caution(const std::string& topic, const std::string& text) {
    set(topic, text, Health::warning, Clock::time_point::max());
}

void Problems::raise(const std::string& topic, const std::string& text) {
    set(topic, text, Health::degraded, Clock::time_point::max());
}

void Problems::clear(const std::string& topic) {
    const std::lock_guard lock{mutex_};
    if (const auto entry = entries_.find(topic); entry != entries_.end()) entry->second.health = Health::ok;
}

void Problems::set(const std::string& topic, const std::string& text, Health health, Clock::time_point until) {
    const auto now = Clock::now();
    const std::lock_guard lock{mutex_};
    Entry& entry = entries_[topic];
    const bool unchanged = until == entry.until && entry.health == health && entry.text == text;
    if (unchanged) return;
    entry.health = health;
    entry.text = printable(text, 1000);
    entry.until = until;
    if (entry.logged && now - *entry.logged < log_interval) {
        ++entry.unlogged;
        return;
    }
    log::write(health == Health::warning ? log::Level::warning : log::Level::error,
               entry.unlogged == 0 ? text : fmt::format("{} (and {} more of this kind)", text, entry.unlogged));
    entry.logged = now;
    entry.unlogged = 0;
}

Problems::Summary Problems::summary(Clock::time_point now) const {
    const std::lock_guard lock{mutex_};
    Summary summary;
    for (const auto& [topic, entry] : entries_) {
        if (entry.health == Health::ok || entry.until <= now) continue;
        summary.health = std::max(summary.health, entry.health);
        summary.lines.push_back(entry.text);
    }
    return summary;
}

}  // namespace beambroker
