#pragma once

#include <mutex>

#include "broker/sequencer/merger.hpp"
#include "input/stream/intake.hpp"

namespace beambroker {

/// Where the sequencer's messages go.
class SeriesIntake : public Intake {
public:
    /// Whether a frame with this key would go to a series.
    virtual bool expects(const SeriesKey& key) = 0;
    virtual bool has_open_series() = 0;
    /// Frames that wait for their start become strays at once.
    virtual void give_up_early_frames() = 0;
};

/// Puts the shares of a stream back in order, whether they came over several connections or to several ranks. A stream
/// with one connection passes straight through. As an Intake it takes this process's own. Any thread may call any
/// member.
class Sequencer final : public Intake {
public:
    /// `connections` says how many each rank has, this one first.
    Sequencer(SeriesIntake& series, const std::vector<size_t>& connections, const InputSettings& own);
    ~Sequencer() override;

    struct RankInput {
        bool stalled = false;  ///< it has a message that it has no room for
        double silent_s = 0;
        bool lost = false;  ///< it is not to be waited for: it is long silent, or its buffer is jammed
    };
    struct Input {
        bool stalled = false;
        bool lagging = false;  ///< frames of an open series may have come that have not been handed on
    };
    /// To be called many times a second.
    Input tick(const std::vector<RankInput>& ranks, bool stopping);
    /// Before a command that acts on series: the starts and a camera's frames that are here count as having come before
    /// it. It may take a tenth of a second.
    void settle();
    /// Hands on all that waits.
    void flush();
    void add(size_t rank, size_t connection, Message read, const RawMessage& message);

    bool wait_for_room(std::chrono::milliseconds limit) const override { return sink_.wait_for_room(limit); }
    ByteBudget& budget() override { return sink_.budget(); }
    Problems& problems() override { return sink_.problems(); }
    void take(Message read, const RawMessage& message, size_t connection) override {
        add(0, connection, std::move(read), message);
    }
    void add_stray(const RawMessage& message, const std::string& reason) override { sink_.add_stray(message, reason); }

private:
    void hand_on(Received received);
    bool is_one_process() const { return first_feeds_.size() == 2; }
    size_t feeds() const { return first_feeds_.back(); }

    SeriesIntake& sink_;
    const Clock::duration grace_;
    const bool has_several_endpoints_;
    const std::vector<size_t> first_feeds_;  // of each rank, and at the end the number of feeds
    std::mutex mutex_;
    bool held_up_ = false;
    SeriesMerger series_;
    CameraMerger camera_;
};

}  // namespace beambroker
