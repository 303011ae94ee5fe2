#include "broker/publish/trends.hpp"

#include <cmath>

#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using namespace live;

LayoutPtr layout_with(std::vector<double> q, int64_t version = 1) {
    ResultLayout layout{.settings_version = version};
    layout.add({.name = "count", .path = "/entry/a/count", .type = ValueType::int32});
    layout.add({.name = "az_int_profile", .path = "/entry/a/I", .shape = Shape::fixed, .length = q.size()});
    layout.constants.push_back({.name = "az_int_bin_to_q", .values = std::move(q)});
    return std::make_shared<const ResultLayout>(std::move(layout));
}

FrameResult result_of(const LayoutPtr& layout, uint64_t id, int64_t count, std::vector<float> profile = {}) {
    return {.frame_id = id, .layout = layout, .values = {count, std::move(profile)}};
}

TEST_CASE("a million frames fit in a trend's bins, which keep a single outlier") {
    const LayoutPtr layout = layout_with({1});
    Trends trends;
    for (uint64_t id = 0; id < 1'000'000; id += 8) trends.add(result_of(layout, id ^ 8, id == 500'000 ? 130 : 2));
    trends.add(result_of(layout, 1, -1));
    const Trends::Excerpt excerpt = trends.of({"count", "az_int_profile"});
    REQUIRE(excerpt.lines.size() == 1);
    CHECK(excerpt.frames_per_bin == 1024);
    const std::vector<Trends::Bin>& bins = excerpt.lines[0].bins;
    REQUIRE(bins.size() == 977);
    CHECK(bins[0].count == 128);
    CHECK(bins[0].least == 2);
    CHECK(bins[488].greatest == 130);
    CHECK(bins[488].sum / bins[488].count == 3);
    CHECK(bins[489].greatest == 2);
}

TEST_CASE("a waterfall joins rows and bins without its NaNs, and never mixes two axes") {
    std::vector<double> q(1001);
    std::vector<float> ramp(q.size());
    for (size_t bin = 0; bin < q.size(); ++bin) q[bin] = ramp[bin] = static_cast<float>(bin);
    const LayoutPtr first = layout_with(q);
    Waterfall waterfall;
    waterfall.add(result_of(first, 0, 0, ramp));
    waterfall.add(result_of(first, 1, 0, std::vector<float>(q.size(), NAN)));
    waterfall.add(result_of(first, 300, 0, std::vector<float>(q.size(), 7)));
    CHECK(waterfall.frames_per_row() == 2);
    REQUIRE(waterfall.q_inv_A().size() == 501);
    const std::vector<float> means = waterfall.means();
    REQUIRE(means.size() == 151 * 501);
    CHECK(std::equal(means.begin(), means.begin() + 501, waterfall.q_inv_A().begin()));
    CHECK(std::isnan(means[501]));
    CHECK(means.back() == 7);

    waterfall.add(result_of(layout_with({1, 2}, 2), 0, 0, {5, 6}));
    waterfall.add(result_of(first, 2, 0, ramp));
    CHECK(waterfall.means() == std::vector<float>{5, 6});
}

}  // namespace
}  // namespace beambroker::test
