#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/crystallography/index/refine.hpp"

namespace beambroker::sweep {

/// A spot on one frame.
struct Piece {
    PixelPosition at;
    double counts;
};

/// The pieces of one reflection together.
struct JoinedSpot {
    indexing::Observation seen;
    double counts = 0;
    double frame_variance = 0;
};

/// Joins the spots that lie at one place on frames that follow each other. Frames may come in any order. Its memory is
/// bounded: of a long series it keeps an even sample.
class Joiner {
public:
    static constexpr size_t most_spots = 16'000;
    /// A frame that is this far behind the others is taken for lost.
    static constexpr size_t most_waiting_frames = 1000;

    /// The frame does not go on from the one before it. To be said before any is added.
    void break_before(uint64_t frame) { breaks_.insert(frame); }
    void add(uint64_t frame, std::vector<Piece> pieces);
    /// Its spots will never be known.
    void skip(uint64_t frame);
    /// After the last frame.
    void finish();

    /// Those that have ended.
    const std::vector<JoinedSpot>& spots() const { return spots_; }
    /// How many frames are in them.
    uint64_t frames() const { return frames_; }

private:
    struct Open {
        PixelPosition latest;
        double counts = 0, x = 0, y = 0, frame = 0, frame_squared = 0;  // weighted sums, with frames from `first`
        uint64_t first = 0;
        bool cut = false;
        bool continued = false;
    };

    void take_waiting(size_t most_left);
    void join(uint64_t frame, const std::vector<Piece>& pieces);
    void break_off();
    void close(const Open& open, bool cut);

    std::map<uint64_t, std::optional<std::vector<Piece>>> waiting_;
    std::set<uint64_t> breaks_;
    uint64_t next_ = 0;
    uint64_t frames_ = 0;
    bool after_break_ = true;
    std::vector<Open> open_;  // by their latest y
    std::vector<JoinedSpot> spots_;
    uint64_t closed_ = 0;
    uint64_t stride_ = 1;
};

}  // namespace beambroker::sweep
