#pragma once

#include <array>
#include <deque>
#include <list>
#include <mutex>

#include "broker/series/events.hpp"
#include "broker/series/registration.hpp"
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

    /// Each series' report begins as `blank`.
    explicit SeriesRegister(SeriesReport blank);

    /// Gives the series, as it was prepared, if that was by this very request. Throws if no other can be prepared now.
    std::optional<SeriesStatus> find_repeat(const std::string& request_json) const;
    SeriesStatus add_prepared(const RegistrationPtr& registration, const std::string& master_file);
    /// Or null.
    RegistrationPtr prepared() const;
    /// Gives the prepared series' registration, or null. Letting go of it frees its name, which waits for the disk.
    RegistrationPtr withdraw(const SeriesSelector& selector, const std::string& reason);
    /// The same, if its time is up.
    RegistrationPtr withdraw_expired();
    /// From now on `add_prepared` throws with this reason.
    void refuse_preparations(const std::string& reason);

    /// Notes that a `prepare` for this name and series id was refused.
    void note_refused(const SeriesSelector& wanted, const std::string& reason);
    /// Why the `prepare` was refused that a `wait` for this series would follow, if one was.
    std::optional<std::string> why_refused(const SeriesSelector& selector) const;

    /// For a start message: the prepared registration if it is for this series, or else a new one. Completes the
    /// header.
    RegistrationPtr begin(SeriesHeader& header);
    void attach(const RegistrationPtr& registration, std::shared_ptr<SeriesRun> run);
    /// For a series that could not be set up.
    void abandon(const RegistrationPtr& registration, const std::string& error);
    /// `is_last` says whether it becomes the status' `last_series`.
    void finish(const SeriesRun& run, bool is_last);

    struct Entry {
        RegistrationPtr registration;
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
        bool is_latest = true;  ///< no series has been prepared or begun since
    };

    bool is_prepared(SeriesSelector selector) const;
    bool has_current(const SeriesSelector& selector) const;
    void supersede_refused();
    void require_room() const;
    std::string new_run_id();
    RegistrationPtr withdraw_prepared(const std::string& reason);
    void announce(Event::Kind kind, const SeriesStatus& series);
    void conclude(SeriesStatus series, bool is_last);
    void remember(SeriesStatus series);

    const SeriesReport blank_;
    EventLog events_;
    mutable std::mutex mutex_;
    const uint64_t epoch_;
    uint64_t registered_ = 0;
    VerdictCounts verdicts_{};
    std::string refusal_;
    std::deque<Refused> refused_;  // the newest first
    std::optional<Entry> prepared_;
    // Requests with an id whose series have started, by their hash.
    std::deque<std::pair<size_t, SeriesStatus>> taken_up_;
    std::list<Entry> unfinished_;
    std::optional<SeriesStatus> last_;
    std::deque<std::shared_ptr<const SeriesStatus>> history_;  // the newest first
    size_t ranges_in_history_ = 0;
};

}  // namespace beambroker
