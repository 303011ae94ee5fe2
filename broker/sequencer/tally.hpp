#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "core/range_set.hpp"
#include "input/stream/drop_counter.hpp"
#include "input/stream/message.hpp"

/// What came of a series, and what can be said of where the rest was lost.
namespace beambroker {

/// Brings what a series' end message said to the series' files, whether it comes before they are closed or after.
class EndNote {
public:
    using Late = std::function<void(const RawMessage&)>;

    /// It never waits. Senders with several outputs repeat an end, so only the first that has further fields counts.
    void hear(const End& end);
    bool was_heard();
    /// Once. Waits for the end until then, and gives its further fields. If it brings them later, `late` gets it.
    std::string take(Clock::time_point until, Late late);

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    bool heard_ = false;
    bool had_fields_ = false;
    std::string other_fields_json_;
    Late late_;
};

/// Which frames of a series came.
struct Tally {
    RangeSet arrived;
    RangeSet usable;
    bool ended = false;  ///< its end message came
    bool aborted = false;
    std::optional<uint64_t> count;  ///< of its frames, if only its end told it
    std::vector<std::string> remarks;
    std::string remark_if_short;  ///< for a series whose last frame is absent
    std::shared_ptr<EndNote> end_note = std::make_shared<EndNote>();
};

/// A detector deals its messages out to all who connect, which leaves each with many regular gaps.
std::optional<std::string> second_consumer_hint(const RangeSet& arrived);

/// For a series of which `absent` frames are known never to have arrived.
std::optional<std::string> account_for(uint64_t absent, const DropCounter::Count& dropped);

}  // namespace beambroker
