#include "analysis/crystallography/sweep/joiner.hpp"

namespace beambroker::sweep {
namespace {

constexpr double same_place_px = 2.5;

}  // namespace

void Joiner::add(uint64_t frame, std::vector<Piece> pieces) {
    if (frame >= next_) waiting_[frame] = std::move(pieces);
    take_waiting(most_waiting_frames);
}

void Joiner::skip(uint64_t frame) {
    if (frame >= next_) waiting_[frame] = std::nullopt;
    take_waiting(most_waiting_frames);
}

void Joiner::finish() {
    take_waiting(0);
    break_off();
}

void Joiner::take_waiting(size_t most_left) {
    while (!waiting_.empty() && (waiting_.begin()->first == next_ || waiting_.size() > most_left)) {
        const auto& [frame, pieces] = *waiting_.begin();
        if (frame != next_ || !pieces || breaks_.contains(frame)) break_off();
        if (pieces) join(frame, *pieces);
        next_ = frame + 1;
        waiting_.erase(waiting_.begin());
    }
}

void Joiner::join(uint64_t frame, const std::vector<Piece>& pieces) {
    const auto latest_y = [](const Open& open) { return open.latest.y; };
    std::vector<Open> next;
    std::vector<size_t> successor(open_.size());
    for (const Piece& piece : pieces) {
        Open* nearest = nullptr;
        double least = same_place_px * same_place_px;
        for (auto open = std::ranges::lower_bound(open_, piece.at.y - same_place_px, {}, latest_y);
             open != open_.end() && open->latest.y < piece.at.y + same_place_px; ++open) {
            const double apart = std::pow(open->latest.x - piece.at.x, 2) + std::pow(open->latest.y - piece.at.y, 2);
            if (apart >= least) continue;
            least = apart;
            nearest = &*open;
        }
        size_t place = next.size();
        if (nearest == nullptr) {
            next.push_back({.first = frame, .cut = after_break_});
        } else if (size_t& known = successor[static_cast<size_t>(nearest - open_.data())]; nearest->continued) {
            place = known;
        } else {
            known = place;
            next.push_back(*nearest);
            nearest->continued = true;
        }
        Open& spot = next[place];
        const double since = static_cast<double>(frame - spot.first) + 0.5;
        spot.latest = piece.at;
        spot.counts += piece.counts;
        spot.x += piece.counts * piece.at.x;
        spot.y += piece.counts * piece.at.y;
        spot.frame += piece.counts * since;
        spot.frame_squared += piece.counts * since * since;
    }
    for (const Open& open : open_) {
        if (!open.continued) close(open, false);
    }
    open_ = std::move(next);
    std::ranges::stable_sort(open_, {}, latest_y);
    after_break_ = false;
    ++frames_;
}

void Joiner::break_off() {
    for (const Open& open : open_) close(open, true);
    open_.clear();
    after_break_ = true;
}

void Joiner::close(const Open& open, bool cut) {
    if (closed_++ % stride_ != 0) return;
    const double mean = open.frame / open.counts;
    spots_.push_back(
        {{{open.x / open.counts, open.y / open.counts}, static_cast<double>(open.first) + mean, open.cut || cut},
         open.counts,
         std::max(open.frame_squared / open.counts - mean * mean, 0.0)});
    if (spots_.size() < most_spots) return;
    for (size_t i = 0; i < most_spots / 2; ++i) spots_[i] = spots_[2 * i];
    spots_.resize(most_spots / 2);
    stride_ *= 2;
}

}  // namespace beambroker::sweep
