#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/series/grid_scan.hpp"
#include "broker/series/monitor_log.hpp"
#include "broker/stream/drop_counter.hpp"
#include "config/settings.hpp"
#include "core/file.hpp"
#include "core/series.hpp"

namespace beambroker {

class Reservation;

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
    std::optional<Grid> grid;
    bool is_buffer = false;
    std::string metadata_json;
    /// Lays the series' own settings over the daemon's, or throws. Empty if it has none.
    std::function<SettingsPtr(const Settings&)> own_settings;

    void apply(SeriesHeader& header) const;
};

/// A series' place in the daemon, from `prepare` or its start message to its verdict.
struct Booking {
    Preparation preparation;
    std::string run_id;
    bool writer_turned_off = false;
    Clock::time_point booked;
    Clock::time_point expiry = Clock::time_point::max();
    GridScanPtr grid;  ///< or null
    std::shared_ptr<saxs::MonitorLog> monitor = std::make_shared<saxs::MonitorLog>();
    // Once it is in the register, these change only while the tracker is locked.
    SettingsPtr settings;  ///< its own, or null
    std::shared_ptr<Reservation> reservation;
    DropCounter::WatchPtr drops;
};

using BookingPtr = std::shared_ptr<Booking>;

}  // namespace beambroker
