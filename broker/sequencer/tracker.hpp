#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "broker/sequencer/start_marks.hpp"
#include "broker/sequencer/tally.hpp"
#include "core/byte_budget.hpp"
#include "core/non_copyable.hpp"
#include "core/series.hpp"

namespace beambroker {

/// Compresses the image anew, unless it is in that encoding. Throws if it cannot be decoded.
void encode_as(EncodedImage& image, Encoding encoding, ByteBudget* budget = nullptr);

/// Where the tracker sends what belongs to one series. None of these may wait.
class SeriesSink : public Interface {
public:
    enum class Refusal { unusable, duplicate, out_of_range, extra_channels };

    /// The frame fits the series, and its id is new.
    virtual void accept(const FramePtr& frame) = 0;
    virtual void refuse(const Frame& frame, Refusal refusal, const std::string& reason) = 0;
    /// Its end message has come. Frames may still follow.
    virtual void hear_end() {}
    /// Nothing more will come.
    virtual void close(Tally tally) = 0;
};

/// Sorts messages that come in any order, or twice, or never, into series, and decides when each one is over. Every
/// frame goes to exactly one sink, or else is a stray. It has no thread or clock of its own.
class SeriesTracker {
public:
    static constexpr size_t most_open_series = 32;
    /// How long a camera's first frame waits for another that bears out its size and type.
    static constexpr std::chrono::milliseconds size_wait{250};

    /// It may put another header in the place of the start message's, and the frames are then held to that.
    using Open = std::function<std::shared_ptr<SeriesSink>(HeaderPtr&)>;
    using Stray = std::function<void(const Frame&, const std::string& reason)>;

    struct Input {
        bool in_order = false;         ///< all messages come as they were sent
        ByteBudget* budget = nullptr;  ///< which pays for what is compressed anew
    };

    SeriesTracker(Clock::duration grace, Open open, Stray stray, Input input)
        : grace_{grace}, open_sink_{std::move(open)}, stray_{std::move(stray)}, input_{input} {}

    void start(const HeaderPtr& header, Clock::time_point now);
    void add(Frame frame, Clock::time_point now);
    /// False if the series is not open.
    bool hear_end(const End& end, Clock::time_point now, std::optional<uint64_t> count = std::nullopt);
    bool end(const SeriesKey& key, Clock::time_point now) { return hear_end({key}, now); }
    /// The series closes as after an end, but is not known to be whole.
    void expect_no_more(const SeriesKey& key, Clock::time_point now);
    /// Takes that back, unless the series was ended, aborted or followed by another.
    void expect_more(const SeriesKey& key);
    /// Cuts `size_wait` short.
    void settle_size(const SeriesKey& key);
    /// The series closes after the grace time, even if frames go on coming. False if it is not open.
    bool abort(const SeriesKey& key, Clock::time_point now);

    bool expects(const SeriesKey& key) { return find(key) != open_.end() || (echo_ && echo_->key == key); }
    /// The encoding that the frame must get to be a row of its series, if it has another and is otherwise fit to be
    /// one.
    std::optional<Encoding> other_encoding_for(const Frame& frame);
    bool idle() const { return open_.empty(); }
    /// Null if the series is not open.
    const Tally* tally(const SeriesKey& key);
    void remark(const SeriesKey& key, std::string text);
    void remark_if_short(const SeriesKey& key, std::string text);

    /// Acts on what has waited long enough.
    void tick(Clock::time_point now);
    enum class Extend { for_all, but_for_aborted };
    /// Instead of `tick` while the input is not being read: what is awaited may be queued in the network.
    void extend_grace(Clock::time_point now, Extend extend = Extend::for_all);
    /// Frames that came before their start become strays if their time is up at `now`.
    void give_up_early_frames(Clock::time_point now);
    bool has_early_frames() const { return !early_frames_.empty(); }
    size_t early_bytes() const;
    /// Describes the series that has heard nothing for `limit` or three frame times, and has no end in sight, if any.
    std::string stall(Clock::time_point now, Clock::duration limit);
    void close_all();

private:
    struct Series {
        StartMarks marks;
        HeaderPtr header;
        std::shared_ptr<SeriesSink> sink;
        Clock::time_point last_heard;
        Clock::duration frame_wait;  ///< for each further frame, once it has a deadline
        std::string stall;
        Tally tally;
        std::optional<EncodedImage> first;  ///< the type and encoding of its first usable frame, without the pixels
        std::optional<Clock::time_point> deadline;
        std::vector<Frame> opening;  ///< a camera's first frames, while its size is in doubt
        Clock::time_point opening_until;
        uint64_t unusable_before_first = 0;
        std::string first_cause;                    ///< of those
        HeaderPtr repeated_start;                   ///< or null
        std::map<uint64_t, uint64_t> fingerprints;  ///< by frame id
    };
    struct Closed {
        SeriesKey key;
        StartMarks marks;
        std::shared_ptr<EndNote> end_note;
    };
    struct EarlyFrame {
        Frame message;
        Clock::time_point deadline;
    };
    struct EarlyEnd {
        End end;
        Clock::time_point came;
        bool repeats;  ///< a closed series with its ids has had its end
    };
    using SeriesList = std::list<Series>;

    void open(const HeaderPtr& header, Clock::time_point now);
    SeriesList::iterator find(const SeriesKey& key);
    static bool begins_again(const Series& series, const Frame& frame);
    bool has_too_many_open() const;
    void remember_early(EarlyEnd early);
    void heed(const EarlyEnd& early, Clock::time_point now);
    void admit(Series& series, Frame frame, Clock::time_point now) const;
    void place_opening(Series& series) const;
    void place(Series& series, Frame frame) const;
    SeriesList::iterator close(SeriesList::iterator series);

    Clock::duration grace_;
    Open open_sink_;
    Stray stray_;
    Input input_;
    SeriesList open_;
    std::deque<Closed> closed_;  // the most recent first
    // The start of a series that has closed may be a late copy, or a recording that is played again. Only a frame
    // tells.
    HeaderPtr echo_;
    std::deque<EarlyFrame> early_frames_;
    std::deque<EarlyEnd> early_ends_;
    std::optional<SeriesKey> last_without_start_;  // of a frame
};

}  // namespace beambroker
