#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "analysis/preparation.hpp"
#include "broker/sequencer/tracker.hpp"
#include "input/stream/message.hpp"

namespace beambroker {

/// A camera's messages name no series, and its frames have numbers that may begin anywhere. This gives each frame a
/// series and an id in it, and hands it to the tracker, or else makes it a stray. It has no thread or clock of its own.
class CameraSeries {
public:
    /// How many frames in a row are still taken to be lost or late, rather than a sign that the numbering has changed.
    static constexpr uint64_t slack = 8;
    /// How long the first frames wait if their numbers leave it open where the series begins.
    static constexpr std::chrono::milliseconds hold{250};

    /// Gives the series that is prepared, or null.
    using Prepared = std::function<PreparationPtr()>;

    CameraSeries(const InputSettings& settings, SeriesTracker& tracker, Prepared prepared, SeriesTracker::Stray stray);

    void start(CameraStart start, Clock::time_point now);
    void add(CameraFrame frame, Clock::time_point now);
    void end(const CameraEnd& end, Clock::time_point now);

    void tick(Clock::time_point now, bool input_stalled);
    /// Frames may be on their way. A camera that had fallen silent before that stays so.
    void excuse_silence(Clock::time_point now);
    /// Places every frame that is waiting.
    void flush(Clock::time_point now);

private:
    struct Series {
        SeriesKey key;
        std::optional<uint64_t> count;
        std::optional<uint64_t> first;  ///< the camera's number for frame 0
        std::optional<uint64_t> highest_id;
        Clock::time_point last_heard;
        bool superseded = false;  ///< the camera has begun to count again
        bool overrun = false;     ///< the camera has counted on beyond its end
        bool guessed = false;     ///< its `first` rests on the guess that many frames were lost

        bool announced = false;  ///< by a header message
        std::string start_json;
        std::optional<uint64_t> start_message;
        std::optional<uint64_t> highest_message;  ///< that of `highest_id`
        std::optional<uint64_t> end_message;

        bool spans(uint64_t number) const { return number >= *first && number - *first < count.value_or(UINT64_MAX); }
    };

    void add_unannounced(CameraFrame frame, Clock::time_point now);
    bool add_announced(CameraFrame& frame, Clock::time_point now);
    bool continues(Series& series, uint64_t number, const Preparation* next, Clock::time_point now);
    bool gives_way(const Series& series, const Preparation* next) const;
    bool lacks(const Series& series, uint64_t number) const;
    bool begins_anew(uint64_t number, const Preparation* next) const;
    bool doubt(CameraFrame& frame, const Preparation* next, Clock::time_point now);
    void settle_doubts(Clock::time_point now, bool forced);
    void believe_doubted(Clock::time_point now);
    void dismiss_doubted(Clock::time_point now);
    bool is_late(const std::optional<Series>& series, uint64_t number) const;
    void begin(CameraFrame frame, const Preparation& preparation, Clock::time_point now);
    void release_held(Clock::time_point now);
    void release_early(Clock::time_point now, Clock::time_point until);
    std::optional<uint64_t> given_first(const Preparation* preparation) const;
    std::optional<uint64_t> expected_first(uint64_t number, bool counts_from_zero, const Series* before) const;
    Series& open(SeriesHeader header, const Preparation* preparation, Clock::time_point now);
    void admit(Series& series, CameraFrame frame, Clock::time_point now);
    void note_assumed(const Series& series, uint64_t number);
    void give_up(const CameraFrame& frame, const std::string& reason);

    const FirstFrame rule_;
    const Clock::duration grace_;
    SeriesTracker& tracker_;
    const Prepared prepared_;
    const SeriesTracker::Stray stray_;

    uint64_t opened_ = 0;
    std::optional<Series> current_;
    std::optional<Series> previous_;
    std::optional<uint64_t> last_number_;
    std::vector<CameraFrame> held_;
    Clock::time_point held_until_;
    std::vector<CameraFrame> doubted_;  // out of line in the current series, and near each other
    Clock::time_point doubted_at_;
    std::deque<std::pair<CameraFrame, Clock::time_point>> early_;  // ahead of their header, and until when
};

}  // namespace beambroker
