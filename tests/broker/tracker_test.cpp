#include "broker/sequencer/tracker.hpp"

#include <algorithm>
#include <set>

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"
#include "tests/support/property.hpp"

namespace beambroker::test {
namespace {

using namespace std::chrono_literals;
using Ids = std::vector<uint64_t>;

struct RecordingSink final : SeriesSink {
    std::vector<FramePtr> frames;
    Ids accepted;
    std::vector<std::string> refusals;
    bool closed = false;

    void accept(const FramePtr& frame) override {
        REQUIRE_FALSE(closed);
        frames.push_back(frame);
        accepted.push_back(frame->id);
    }
    void refuse(const Frame& /*frame*/, Refusal /*refusal*/, const std::string& reason) override {
        refusals.push_back(reason);
    }
    void close(Tally /*tally*/) override { REQUIRE_FALSE(std::exchange(closed, true)); }
};

struct Scene {
    Picture picture{4, 3, PixelType::uint16, 5};
    std::vector<std::shared_ptr<RecordingSink>> series;
    Ids strays;
    Clock::time_point now;
    SeriesTracker tracker{1s,
                          [this](const HeaderPtr&) { return series.emplace_back(std::make_shared<RecordingSink>()); },
                          [this](const Frame& frame, const std::string&) { strays.push_back(frame.id); },
                          {}};

    void start(const SeriesKey& key, uint64_t frames) {
        SeriesHeader header = picture.header();
        header.key = key;
        header.frame_count = frames;
        tracker.start(std::make_shared<const SeriesHeader>(header), now);
    }
    void add(const SeriesKey& key, Frame frame) {
        frame.series = key;
        tracker.add(std::move(frame), now);
    }
    void send(const SeriesKey& key, const Ids& ids) {
        for (const uint64_t id : ids) add(key, picture.frame(id));
    }
    void pass(Clock::duration time) { tracker.tick(now += time); }
};

SeriesKey first() {
    return {1, "a"};
}
SeriesKey second() {
    return {1, "b"};
}

TEST_CASE("a series closes on its count, whatever overtakes what") {
    Scene scene;
    scene.send(first(), {2});
    scene.start(first(), 5);
    scene.send(first(), {0, 1, 1, 3});
    scene.tracker.end(first(), scene.now);
    scene.pass(900ms);
    CHECK_FALSE(scene.series[0]->closed);
    scene.send(first(), {4});
    CHECK(scene.series[0]->closed);
    CHECK(scene.series[0]->accepted == Ids{2, 0, 1, 3, 4});
    CHECK(scene.series[0]->refusals == std::vector<std::string>{"it came twice"});
}

TEST_CASE("a series waits without limit for frames, and for the grace time after its end") {
    Scene scene;
    scene.start(first(), 5);
    scene.pass(10h);
    scene.tracker.end(first(), scene.now);
    scene.tracker.extend_grace(scene.now += 10s);
    scene.pass(900ms);
    CHECK_FALSE(scene.series[0]->closed);
    scene.pass(200ms);
    CHECK(scene.series[0]->closed);
}

TEST_CASE("an end that overtakes its start still ends the series") {
    Scene scene;
    scene.tracker.end(first(), scene.now);
    scene.start(first(), 5);
    scene.pass(1100ms);
    CHECK(scene.series[0]->closed);
}

TEST_CASE("a new start ends the old series, and a reused number does not mix them") {
    Scene scene;
    scene.start(first(), 10);
    scene.send(first(), {0, 1});
    scene.start(second(), 10);
    scene.send(second(), {0});
    scene.send(first(), {2});
    scene.pass(1100ms);
    scene.send(first(), {3});
    CHECK(scene.series[0]->closed);
    CHECK(scene.series[0]->accepted == Ids{0, 1, 2});
    CHECK_FALSE(scene.series[1]->closed);
    CHECK(scene.series[1]->accepted == Ids{0});
    CHECK(scene.strays == Ids{3});
}

TEST_CASE("a late frame is never given to the next series with the same key") {
    Scene scene;
    const SeriesKey no_unique_id{9, ""};
    scene.start(no_unique_id, 1);
    scene.send(no_unique_id, {0});
    scene.tracker.end(no_unique_id, scene.now);
    scene.send(no_unique_id, {0});
    scene.start(no_unique_id, 1);
    CHECK(scene.strays == Ids{0});
    CHECK(scene.series.at(1)->accepted.empty());
}

TEST_CASE("a repeated start does not split its series") {
    Scene scene;
    scene.start(first(), 2);
    scene.send(first(), {0});
    scene.start(first(), 2);
    scene.send(first(), {1});
    REQUIRE(scene.series.size() == 1);
    CHECK(scene.series[0]->accepted == Ids{0, 1});
}

TEST_CASE("jumps in the frame ids cannot add up") {
    Scene scene;
    scene.start(first(), 50'000'000);
    scene.send(first(), {900'000, 1'800'000, 900'001});
    CHECK(scene.series[0]->accepted == Ids{900'000, 900'001});
}

TEST_CASE("an early frame waits for its start while the input is not being read") {
    Scene scene;
    scene.send(first(), {0});
    scene.tracker.extend_grace(scene.now += 10s);
    scene.pass(900ms);
    scene.start(first(), 2);
    CHECK(scene.series[0]->accepted == Ids{0});
}

TEST_CASE("frames whose start never comes are strays, not part of another series") {
    Scene scene;
    scene.send(first(), {7, 8});
    scene.start(second(), 10);
    scene.pass(1100ms);
    CHECK(scene.strays == Ids{7, 8});
    CHECK(scene.series[0]->accepted.empty());
}

TEST_CASE("a frame of another shape or type is refused, and one in another encoding is converted") {
    Scene scene;
    scene.start(first(), 5);
    scene.send(first(), {0, 5});
    scene.add(first(), Picture{3, 4, PixelType::uint16}.frame(1));
    scene.add(first(), Picture{4, 3, PixelType::uint32}.frame(2));
    scene.add(first(), scene.picture.frame(3, Encoding::raw));
    const RecordingSink& series = *scene.series[0];
    CHECK(series.refusals == std::vector<std::string>{"its id is not below 5",
                                                      "it has 3 x 4 pixels, but its series has 4 x 3",
                                                      "its pixels are uint32, but its series' are uint16"});
    REQUIRE(series.accepted == Ids{0, 3});
    CHECK(decode_chunk(series.frames[1]->images[0].chunk.view, {Encoding::bslz4, 2, 24}) == scene.picture.bytes());
}

// Properties

constexpr Clock::duration grace = 1s;

/// Two share a number, one has no unique id, and one does not say how long it is.
std::vector<SeriesHeader> rival_headers() {
    std::vector<SeriesHeader> headers;
    for (const SeriesKey& key : {first(), second(), SeriesKey{1, ""}, SeriesKey{2, "a"}}) {
        SeriesHeader& header = headers.emplace_back(Picture{4, 3, PixelType::uint16}.header());
        header.key = key;
        if (key.id == 1) header.frame_count = 2 + headers.size();
    }
    return headers;
}

struct Step {
    enum Kind { start, frame, bad_frame, end, abort, wait };

    Kind kind;
    size_t series;
    uint64_t number;  ///< a frame's id, or quarters of the grace time
};

std::ostream& operator<<(std::ostream& out, const Step& step) {
    constexpr std::array names{"start", "frame", "bad frame", "end", "abort", "wait"};
    return out << names.at(step.kind) << " of " << step.series << " (" << step.number << ')';
}

/// What happened to one opening of a series, and what it was told.
struct Opening final : SeriesSink {
    SeriesHeader header;
    std::vector<std::pair<Frame, std::optional<Refusal>>> frames;
    std::optional<Tally> tally;

    bool ended = false;
    bool had_end = false;  ///< also after it closed
    bool aborted = false;
    std::optional<Clock::time_point> deadline;  ///< from its first end, abort or successor on
    Clock::duration frame_wait = grace;

    void take(const Frame& frame, std::optional<Refusal> refusal) {
        RC_ASSERT(!tally.has_value());
        frames.emplace_back(frame, refusal);
    }
    void accept(const FramePtr& frame) override { take(*frame, std::nullopt); }
    void refuse(const Frame& frame, Refusal refusal, const std::string& /*reason*/) override { take(frame, refusal); }
    void close(Tally last) override { RC_ASSERT(!std::exchange(tally, std::move(last)).has_value()); }
};

std::set<uint64_t> ids_in(const RangeSet& set) {
    std::set<uint64_t> ids;
    for (const Range& range : set.ranges()) {
        for (uint64_t id = range.first; id <= range.last; ++id) ids.insert(id);
    }
    RC_ASSERT(ids.size() == set.size());
    return ids;
}

/// Plays steps to a tracker, and works out beside it where each frame belongs and when a series may close.
class Referee {
public:
    std::vector<std::shared_ptr<Opening>> openings;

    void play(const std::vector<Step>& steps) {
        for (const Step& step : steps) {
            const SeriesHeader& header = headers_.at(step.series);
            if (step.kind == Step::start) start(header);
            if (step.kind == Step::frame || step.kind == Step::bad_frame) send(header.key, step);
            if (step.kind == Step::end) end(header.key);
            if (step.kind == Step::abort) abort(header.key);
            if (step.kind == Step::wait) wait(grace * static_cast<int>(step.number) / 4);
            for (const auto& opening : openings) RC_ASSERT(opening->tally.has_value() || !is_full(*opening));
        }
        tracker_.close_all();
        std::vector<std::vector<const Opening*>> places(homes_.size());
        for (const Frame& frame : strays_) places.at(serial_of(frame)).push_back(nullptr);
        for (const auto& opening : openings) {
            check_tally(*opening);
            for (const auto& [frame, refusal] : opening->frames) places.at(serial_of(frame)).push_back(opening.get());
        }
        for (size_t serial = 0; serial < places.size(); ++serial) {
            RC_ASSERT(places[serial].size() == 1U);
            RC_ASSERT(places[serial].front() == homes_[serial]);
        }
    }

private:
    struct Early {
        SeriesKey key;
        std::optional<size_t> serial;  ///< none for an end
        Clock::time_point came;
        bool repeats = false;  ///< the end of a closed series
    };

    static size_t serial_of(const Frame& frame) { return std::stoul(frame.user_data_json); }

    static bool is_full(const Opening& opening) {
        std::set<uint64_t> ids;
        for (const auto& [frame, refusal] : opening.frames) {
            if (frame.id < opening.header.frame_count) ids.insert(frame.id);
        }
        return ids.size() == opening.header.frame_count;
    }

    static void check_tally(const Opening& opening) {
        using enum SeriesSink::Refusal;
        std::set<uint64_t> arrived;
        std::set<uint64_t> usable;
        for (const auto& [frame, refusal] : opening.frames) {
            RC_ASSERT(frame.series == opening.header.key);
            if (frame.id >= opening.header.frame_count.value_or(UINT64_MAX)) {
                RC_ASSERT(refusal == out_of_range);
            } else if (!arrived.insert(frame.id).second) {
                RC_ASSERT(refusal == duplicate);
            } else if (!frame.defect.empty()) {
                RC_ASSERT(refusal == unusable);
            } else {
                RC_ASSERT(!refusal.has_value());
                usable.insert(frame.id);
            }
        }
        const Tally& tally = opening.tally.value();
        RC_ASSERT(ids_in(tally.arrived) == arrived);
        RC_ASSERT(ids_in(tally.usable) == usable);
        RC_ASSERT(tally.ended == opening.ended);
        RC_ASSERT(tally.aborted == opening.aborted);
    }

    Opening* latest(const SeriesKey& key) const {
        const auto has_key = [&](const auto& opening) { return opening->header.key == key; };
        const auto found = std::find_if(openings.rbegin(), openings.rend(), has_key);
        return found == openings.rend() ? nullptr : found->get();
    }

    Opening* open(const SeriesKey& key) const {
        Opening* found = latest(key);
        return found != nullptr && !found->tally ? found : nullptr;
    }

    void doom(Opening& opening) const {
        opening.frame_wait = grace;
        opening.deadline = std::min(opening.deadline.value_or(Clock::time_point::max()), now_ + grace);
    }

    void hear_end(const SeriesKey& key, bool is_open) {
        Opening* opening = latest(key);
        if (opening == nullptr) return early_.push_back({key, std::nullopt, now_});
        if (std::exchange(opening->had_end, true) && !is_open) early_.push_back({key, std::nullopt, now_, true});
        if (!is_open) return;
        opening->ended = true;
        opening->frame_wait = grace;
        if (!opening->aborted) opening->deadline = now_ + grace;
    }

    void heed_early_ends(Opening& opening, bool is_open) {
        for (const Early& early : std::exchange(early_, {})) {
            if (early.key != opening.header.key) early_.push_back(early);
            if (early.key != opening.header.key || early.serial) continue;
            if (!early.repeats) hear_end(early.key, is_open);
            if (!early.repeats && now_ - early.came <= grace) continue;
            opening.frame_wait = std::max<Clock::duration>(2 * (now_ - early.came), 5s);
            opening.deadline = now_ + opening.frame_wait;
        }
    }

    void start(const SeriesHeader& header) {
        const bool repeated = latest(header.key) != nullptr && !header.key.unique_id.empty();
        if (repeated && open(header.key) == nullptr) echo_ = header.key;
        const size_t before = openings.size();
        tracker_.start(std::make_shared<const SeriesHeader>(header), now_);
        RC_ASSERT(openings.size() == before + (repeated ? 0 : 1));
        if (repeated) return;
        echo_.reset();
        for (size_t i = 0; i < before; ++i) doom(*openings[i]);

        Opening& opening = *openings.back();
        std::set<uint64_t> ids;
        for (const Early& early : early_) {
            if (early.key != header.key || !early.serial || ids.size() == header.frame_count) continue;
            homes_[*early.serial] = &opening;
            if (ids_[*early.serial] < header.frame_count.value_or(UINT64_MAX)) ids.insert(ids_[*early.serial]);
        }
        heed_early_ends(opening, !opening.tally);
        RC_ASSERT(opening.tally.has_value() == is_full(opening));
    }

    void send(const SeriesKey& key, const Step& step) {
        Frame frame = model_;
        frame.series = key;
        frame.id = step.number;
        frame.user_data_json = std::to_string(homes_.size());
        if (step.kind == Step::bad_frame) frame.defect = "it is damaged";
        if (latest(key) == nullptr) early_.push_back({key, homes_.size(), now_});
        Opening* home = open(key);
        const size_t before = openings.size();
        ids_.push_back(frame.id);
        tracker_.add(std::move(frame), now_);
        RC_ASSERT(openings.size() == before + (echo_ == key ? 1 : 0));
        if (echo_ == key) {
            for (size_t i = 0; i < before; ++i) doom(*openings[i]);
            home = openings.back().get();
            heed_early_ends(*home, true);
            echo_.reset();
        }
        homes_.push_back(home);
        if (home == nullptr) return;
        if (home->deadline && !home->aborted) home->deadline = now_ + home->frame_wait;
        RC_ASSERT(home->tally.has_value() == is_full(*home));
    }

    void end(const SeriesKey& key) {
        if (echo_ == key) echo_.reset();
        hear_end(key, open(key) != nullptr);
        tracker_.end(key, now_);
    }

    void abort(const SeriesKey& key) {
        Opening* opening = open(key);
        RC_ASSERT(tracker_.abort(key, now_) == (opening != nullptr));
        if (opening == nullptr) return;
        doom(*opening);
        opening->aborted = true;
    }

    void wait(Clock::duration time) {
        now_ += time;
        std::erase_if(early_, [&](const Early& early) {
            return early.serial ? now_ - early.came >= grace : now_ - early.came > 60s;
        });
        std::vector<bool> closed;
        closed.reserve(openings.size());
        for (const auto& opening : openings) {
            closed.push_back(opening->tally || (opening->deadline && now_ >= *opening->deadline));
        }
        tracker_.tick(now_);
        for (size_t i = 0; i < openings.size(); ++i) RC_ASSERT(openings[i]->tally.has_value() == closed[i]);
    }

    std::vector<SeriesHeader> headers_ = rival_headers();
    Frame model_ = Picture{4, 3, PixelType::uint16}.frame();
    Clock::time_point now_;
    std::vector<Early> early_;
    std::optional<SeriesKey> echo_;      // a closed series whose start came again
    std::vector<const Opening*> homes_;  // by serial number; null for a stray
    Ids ids_;                            // likewise
    std::vector<Frame> strays_;
    SeriesTracker tracker_{grace,
                           [this](const HeaderPtr& header) {
                               openings.emplace_back(std::make_shared<Opening>())->header = *header;
                               return openings.back();
                           },
                           [this](const Frame& frame, const std::string&) { strays_.push_back(frame); },
                           {}};
};

TEST_CASE("whatever comes and whenever, each frame goes to its one place, and each series closes on time") {
    const auto kinds = rc::gen::weightedElement<Step::Kind>(
        {{3, Step::start}, {16, Step::frame}, {2, Step::bad_frame}, {2, Step::end}, {1, Step::abort}, {4, Step::wait}});
    const auto steps = rc::gen::construct<Step>(kinds, between<size_t>(0, 3), between<uint64_t>(0, 5));
    check_property(1000, [&] { Referee{}.play(*rc::gen::container<std::vector<Step>>(steps)); });
}

TEST_CASE("of interleaved series in any order, with loss and duplication, exactly the lost frames are missing") {
    check_property(300, [] {
        const std::vector<SeriesHeader> headers = rival_headers();
        std::vector<std::set<uint64_t>> sent(headers.size());
        std::vector<Step> steps{{Step::wait, 0, 1}, {Step::wait, 0, 2}};  // less than the grace time in all
        for (size_t series = 0; series < headers.size(); ++series) {
            steps.push_back({Step::start, series, 0});
            steps.insert(steps.end(), *between<size_t>(0, 2), {Step::end, series, 0});
            for (uint64_t id = 0; id < headers[series].frame_count.value_or(8); ++id) {
                const size_t copies = *rc::gen::element<size_t>(1, 1, 1, 0, 2, 3);
                steps.insert(steps.end(), copies, {Step::frame, series, id});
                if (copies > 0) sent[series].insert(id);
            }
        }
        for (size_t i = 0; i < steps.size(); ++i) std::swap(steps[i], steps[*between(i, steps.size() - 1)]);

        Referee referee;
        referee.play(steps);
        RC_ASSERT(referee.openings.size() == headers.size());
        for (const auto& opening : referee.openings) {
            const auto series = std::ranges::find(headers, opening->header.key, &SeriesHeader::key) - headers.begin();
            RC_ASSERT(ids_in(opening->tally->usable) == sent.at(static_cast<size_t>(series)));
        }
    });
}

}  // namespace
}  // namespace beambroker::test
