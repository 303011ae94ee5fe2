#include "broker/series/broker.hpp"

#include <future>

#include "app/techniques.hpp"
#include "config/load.hpp"
#include "core/error.hpp"
#include "hdf5/reader.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

SettingsPtr quiet_settings(const Scratch& scratch, std::vector<std::string> assignments) {
    assignments.insert(assignments.end(), {assignment("writer.directory", scratch.path()), "publish.results=null",
                                           "publish.preview=null", "compute.device=cpu"});
    return settings_with(assignments);
}

SeriesReport verdict_of(Broker& broker) {
    REQUIRE(broker.wait_until_idle(std::chrono::seconds{120}));
    return broker.status().last.value_or(SeriesStatus{}).report;
}

template <class T>
std::vector<T> read_from(const SeriesReport& report, const std::string& path) {
    const h5::Lock lock;
    return h5::Reader{report.master_file}.values<T>(path);
}

TEST_CASE("frames from several threads, through several workers and lanes, land in their own rows", "[threads]") {
    const Scratch scratch;
    Broker broker{quiet_settings(scratch, {"compute.workers=3", "writer.frames_per_file=7"}), {.mode = Mode::live}};
    SeriesHeader header = Picture{20, 10, PixelType::uint16}.header();
    header.frame_count = 300;
    broker.start_series(header);
    const auto send_every_third = [&](int64_t first) {
        for (int64_t id = first; id < 300; id += 3) {
            broker.add_frame(Picture{20, 10, PixelType::uint16, id}.frame(static_cast<uint64_t>(id)));
            broker.status();
        }
    };
    {
        const std::array<std::jthread, 3> senders{std::jthread{send_every_third, 0}, std::jthread{send_every_third, 1},
                                                  std::jthread{send_every_third, 2}};
    }
    const SeriesReport report = verdict_of(broker);
    REQUIRE(report.verdict == Verdict::complete);
    const auto pixels = read_from<int64_t>(report, "/entry/data/data");
    const auto sums = read_from<int64_t>(report, "/entry/image/pixel_sum");
    for (int64_t id = 0; id < 300; ++id) {
        REQUIRE(pixels.at(200 * id + 199) == id);
        REQUIRE(sums.at(id) == 200 * id);
    }
}

/// It throws in one of its members.
class FaultyAnalysis final : public SeriesAnalysis, public Technique {
public:
    explicit FaultyAnalysis(std::string member) : member_{std::move(member)} {}

    bool has_failed() const { return *failed_; }

private:
    void reach(const char* member) const {
        if (member != member_) return;
        *failed_ = true;
        fail("a fault in {}", member);
    }
    void read_settings(const SettingsGroup& /*analysis*/, TypeMap& /*into*/) const override {}
    SeriesAnalyses begin(const SeriesContext& /*series*/, const PlanPtr& /*plan*/) override {
        reach("begin");
        const auto analysis = std::make_shared<FaultyAnalysis>(member_);
        analysis->failed_ = failed_;
        return {analysis};
    }
    void admit(const Frame& /*frame*/, const Plan& /*plan*/, FrameContext& /*context*/) override { reach("admit"); }
    void take(const FrameResult& /*result*/, const FrameRecord& /*record*/) override { reach("take"); }
    void tick() override { reach("tick"); }
    void close(const RangeSet& /*arrived*/) override { reach("close"); }
    std::vector<SeriesResult> finish() override {
        reach("finish");
        return {};
    }
    void describe(SeriesReport& report) const override {
        reach("describe");
        report.values.push_back(SeriesResult::number("/entry/faulty/sum", 1));
    }

    const std::string member_;
    std::shared_ptr<std::atomic<bool>> failed_ = std::make_shared<std::atomic<bool>>();
};

TEST_CASE("a technique that throws costs its own results, but no frame and no verdict", "[threads]") {
    const Scratch scratch;
    const std::string member = GENERATE("begin", "admit", "take", "tick", "close", "finish", "describe");
    std::vector<TechniquePtr> techniques = standard_techniques();
    const auto faulty = std::make_shared<FaultyAnalysis>(member);
    techniques.push_back(faulty);
    Broker broker{load_settings({.assignments = {assignment("writer.directory", scratch.path()), "compute.device=cpu"},
                                 .declarations = std::make_shared<const Techniques>(techniques)}),
                  {.mode = Mode::offline}};
    const Picture picture{20, 10, PixelType::uint16, 3};
    SeriesHeader header = picture.header();
    header.frame_count = 2;
    broker.start_series(header);
    broker.add_frame(picture.frame(0));
    while (member == "tick" && !faulty->has_failed()) std::this_thread::sleep_for(std::chrono::milliseconds{1});
    broker.add_frame(picture.frame(1));
    const SeriesReport report = verdict_of(broker);
    CHECK(report.verdict == Verdict::complete);
    CHECK(read_from<int64_t>(report, "/entry/image/pixel_sum") == std::vector<int64_t>{600, 600});
    CHECK(report.values.empty());
    CHECK(std::ranges::count(report.warnings, "some results of the whole series are absent: a fault in " + member) ==
          1);
}

/// It holds the worker that brings it a result, until it is released.
class StuckAnalysis final : public SeriesAnalysis, public Technique {
public:
    explicit StuckAnalysis(std::shared_future<void> released) : released_{std::move(released)} {}

private:
    void read_settings(const SettingsGroup& /*analysis*/, TypeMap& /*into*/) const override {}
    SeriesAnalyses begin(const SeriesContext& /*series*/, const PlanPtr& /*plan*/) override {
        return {std::make_shared<StuckAnalysis>(released_)};
    }
    void take(const FrameResult& /*result*/, const FrameRecord& /*record*/) override { released_.wait(); }
    void describe(SeriesReport& /*report*/) const override {}

    std::shared_future<void> released_;
};

TEST_CASE("when the analysis is stuck, frames are still saved, and those skipped are not blanks", "[threads]") {
    const Scratch scratch;
    const std::string veto = GENERATE("off", "drop");
    const bool catches_up = GENERATE(false, true);
    std::promise<void> release;
    std::vector<TechniquePtr> techniques = standard_techniques();
    techniques.push_back(std::make_shared<StuckAnalysis>(release.get_future().share()));
    Broker broker{
        load_settings({.assignments = {assignment("writer.directory", scratch.path()), "publish.results=null",
                                       "publish.preview=null", "compute.device=cpu", "compute.workers=1",
                                       "input.buffer_MB=1", "analysis.veto.mode=" + veto, "analysis.veto.wait_s=0.05",
                                       catches_up ? "analysis.catch_up_s=600" : "analysis.catch_up_s=0"},
                       .declarations = std::make_shared<const Techniques>(techniques)}),
        {.mode = Mode::live}};
    const Picture picture{500, 250, PixelType::uint16, 3};
    SeriesHeader header = picture.header();
    header.frame_count = 10;
    broker.start_series(header);
    for (uint64_t id = 0; id < 10; ++id) broker.add_frame(picture.frame(id, Encoding::raw));

    // The frames can be read through the master while there is no verdict yet.
    const auto stored = [&] {
        const SeriesReport running = broker.status().unfinished.at(0).report;
        return !running.master_file.empty() &&
               read_from<int64_t>(running, "/entry/instrument/detector/detectorSpecific/nimages")[0] == 10;
    };
    for (int tries = 0; tries < 3000 && !stored(); ++tries) broker.wait_until_idle(std::chrono::milliseconds{20});
    CHECK(stored());
    CHECK_FALSE(broker.status().last);
    release.set_value();

    // Three quarters of 1 MB hold two frames of 250 kB and their bookkeeping.
    const SeriesReport report = verdict_of(broker);
    CHECK(report.verdict == Verdict::complete);
    CHECK(report.written == 10);
    if (catches_up) {
        CHECK(read_from<int32_t>(report, "/entry/MX/nPeaks") == std::vector(10, 0));
        return;
    }
    CHECK(report.analysed == 2);
    CHECK(report.skipped == 8);
    CHECK(read_from<int32_t>(report, "/entry/MX/nPeaks") == std::vector{0, 0, -1, -1, -1, -1, -1, -1, -1, -1});
    CHECK(read_from<int32_t>(report, "/entry/image/outcome") == std::vector{0, 0, 1, 1, 1, 1, 1, 1, 1, 1});
}

}  // namespace
}  // namespace beambroker::test
