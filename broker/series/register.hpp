#pragma once

#include <array>
#include <deque>
#include <list>
#include <mutex>

#include "broker/series/booking.hpp"
#include "broker/series/events.hpp"
#include "broker/series/status.hpp"

namespace beambroker {

class SeriesRun;

/// By the Verdict's number.
using VerdictCounts = std::array<uint64_t, 3>;

/// Every series that the daemon knows of: the one that is prepared, those under way, and the latest that are over.
/// Any thread may call any function, and none waits.
class SeriesRegister {
public:
    static constexpr size_t most_remembered = 1000;

    SeriesRegister();

    /// Gives the series, as it was booked, if that was by this very request. Throws if no other can be booked now.
    std::optional<SeriesStatus> find_repeat(const std::string& request_json) const;
    SeriesStatus book(const BookingPtr& booking, const std::string& master_file);
    /// Or null.
    BookingPtr prepared() const;
    /// Gives the prepared series' booking, or null. Letting go of it frees its name, which waits for the disk.
    BookingPtr withdraw(const SeriesSelector& selector, const std::string& reason);
    /// The same, if its time is up.
    BookingPtr withdraw_expired();
    /// From now on `book` throws with this reason.
    void refuse_bookings(const std::string& reason);

    /// Notes that a `prepare` for this name and series id was refused.
    void note_refused(const SeriesSelector& wanted, const std::string& reason);
    /// Why the `prepare` was refused that a `wait` for this series would follow, if one was.
    std::optional<std::string> why_refused(const SeriesSelector& selector) const;

    /// For a start message: the prepared booking if it is for this series, or else a new one. Completes the header.
    BookingPtr begin(SeriesHeader& header);
    void attach(const BookingPtr& booking, std::shared_ptr<SeriesRun> run);
    /// For a series that could not be set up.
    void abandon(const BookingPtr& booking, const std::string& error);
    /// `is_last` says whether it becomes the status' `last_series`.
    void finish(const SeriesRun& run, bool is_last);

    struct Entry {
        BookingPtr booking;
        SeriesStatus outline;            ///< what is known without the run
        std::shared_ptr<SeriesRun> run;  ///< null until the image size is known

        SeriesStatus status() const;
    };
    /// The oldest first, and so the prepared one last.
    std::vector<Entry> current() const;
    std::vector<std::shared_ptr<SeriesRun>> runs() const;
    /// Or null.
    std::shared_ptr<SeriesRun> newest_receiving() const;

    struct Overview {
        std::optional<SeriesStatus> prepared;
        std::vector<SeriesStatus> unfinished;  ///< the oldest first
        std::optional<SeriesStatus> last;
    };
    Overview overview() const;
    bool empty() const;
    uint64_t finished_count() const;
    VerdictCounts verdict_counts() const;
    /// The newest that matches.
    std::optional<SeriesStatus> find(const SeriesSelector& selector) const;
    /// Those that are over, the newest first.
    std::vector<std::shared_ptr<const SeriesStatus>> history(size_t most) const;
    EventLog& events() { return events_; }

private:
    struct Refused {
        SeriesSelector wanted;
        std::string reason;
        bool is_latest = true;  ///< no series has been booked or begun since
    };

    bool has_current(const SeriesSelector& selector) const;
    void supersede_refused();
    void require_room() const;
    std::string new_run_id();
    BookingPtr withdraw_prepared(const std::string& reason);
    void announce(Event::Kind kind, const SeriesStatus& series);
    void remember(SeriesStatus series);

    EventLog events_;
    mutable std::mutex mutex_;
    const uint64_t epoch_;
    uint64_t bookings_ = 0;
    VerdictCounts verdicts_{};
    std::string refusal_;
    std::deque<Refused> refused_;  // the newest first
    std::optional<Entry> prepared_;
    std::deque<std::pair<size_t, SeriesStatus>>
        taken_up_;  // requests with an id whose series have started, by their hash
    std::list<Entry> unfinished_;
    std::optional<SeriesStatus> last_;
    std::deque<std::shared_ptr<const SeriesStatus>> history_;  // the newest first
    size_t ranges_in_history_ = 0;
};

}  // namespace beambroker
