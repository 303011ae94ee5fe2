#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <typeindex>

#include "config/settings.hpp"
#include "core/file.hpp"
#include "core/report.hpp"
#include "core/series.hpp"

namespace beambroker {

/// What techniques hold for one series from before its start: an object of each type, which is made when it is first
/// asked for. Any thread may ask.
class TechniqueState {
public:
    template <class T>
    std::shared_ptr<T> get() {
        const std::lock_guard lock{mutex_};
        std::shared_ptr<void>& held = held_[typeid(T)];
        if (!held) held = std::make_shared<T>();
        return std::static_pointer_cast<T>(held);
    }

private:
    std::mutex mutex_;
    std::map<std::type_index, std::shared_ptr<void>> held_;
};

/// What the scan system says of a series before it starts. For an unprepared series all of it is empty.
struct Preparation {
    std::string request_json;           ///< by which a repeated request is known
    bool has_request_id = false;        ///< so it can be known even after its series has started
    std::optional<uint64_t> series_id;  ///< the series that it is for, if not simply the next
    std::optional<double> expires_s;
    std::string name;
    FileAccess access;
    std::optional<uint64_t> frames;
    std::optional<uint64_t> first_frame;  ///< a camera's number for frame 0
    std::string sample_name;
    std::string sample_description;
    std::optional<double> sample_temperature_K;
    std::optional<std::vector<GoniometerAxis>> goniometer;
    ScanPlanPtr scan_plan;
    std::string metadata_json;
    /// Lays the series' own settings over the daemon's, or throws. Empty if it has none.
    std::function<SettingsPtr(const Settings&)> own_settings;
    Clock::time_point accepted;

    std::shared_ptr<TechniqueState> of_techniques = std::make_shared<TechniqueState>();
    std::function<void(SeriesHeader&)> adjust_header;  ///< or empty
    /// What its status shows until it starts.
    std::map<std::string, Summary> summaries;
    std::vector<std::string> milestones;

    void apply(SeriesHeader& header) const;
};

using PreparationPtr = std::shared_ptr<const Preparation>;

}  // namespace beambroker
