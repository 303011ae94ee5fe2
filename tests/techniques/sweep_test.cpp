#include <numeric>

#include "analysis/crystallography/sweep/joiner.hpp"
#include "analysis/crystallography/sweep/partials.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using namespace sweep;

TEST_CASE("spots at one place on frames that follow each other are joined, in whatever order the frames come") {
    const std::vector<std::vector<Piece>> frames{
        {{{90, 90}, 5}}, {{{10, 20}, 10}}, {{{11, 20}, 30}, {{50, 20}, 7}}, {}, {{{10, 20}, 9}}, {}};
    std::array<size_t, 6> order{};
    std::iota(order.begin(), order.end(), 0);
    for (bool more = true; more; more = std::ranges::next_permutation(order).found) {
        Joiner joiner;
        for (const size_t frame : order) joiner.add(frame, frames[frame]);
        joiner.finish();
        const std::vector<JoinedSpot>& spots = joiner.spots();
        REQUIRE(spots.size() == 4);
        REQUIRE((spots[0].seen.cut && !spots[1].seen.cut));
        REQUIRE((spots[1].counts == 40 && spots[1].seen.at.x == 10.75 && spots[1].seen.frame == 2.25));
        REQUIRE(spots[3].seen.frame == 4.5);
    }
}

TEST_CASE("a lost frame cuts the spots on both sides of it") {
    Joiner joiner;
    joiner.add(0, {});
    joiner.add(1, {{{10, 20}, 10}});
    if (GENERATE(true, false)) joiner.skip(2);
    joiner.add(3, {{{10, 20}, 10}});
    joiner.add(4, {});
    joiner.finish();
    REQUIRE(joiner.spots().size() == 2);
    CHECK((joiner.spots()[0].seen.cut && joiner.spots()[1].seen.cut));
    CHECK(joiner.frames() == 4);
}

TEST_CASE("of a long series an even sample of spots is kept") {
    Joiner joiner;
    for (uint64_t frame = 0; frame < 50'000; ++frame) joiner.add(frame, {{{10.0 * (frame % 2 == 0), 0}, 1}});
    const auto early = std::ranges::count_if(joiner.spots(), [](const auto& spot) { return spot.seen.frame < 25'000; });
    CHECK(joiner.spots().size() < Joiner::most_spots);
    CHECK(2.0 * static_cast<double>(early) == Approx(joiner.spots().size()).epsilon(0.01));
}

Reflection part_of(uint32_t first_frame, float intensity, float partiality) {
    return {.h = 1,
            .first_frame = first_frame,
            .last_frame = first_frame + 1,
            .frame = first_frame + 1.0,
            .intensity = intensity,
            .variance = intensity + 4,
            .partiality = partiality};
}

TEST_CASE("a reflection's parts are added once all its frames are in, and kept apart from the next turn's") {
    Partials partials{{{1, 0, 0}, 0, radians(1)}, 1};
    partials.add(5, std::array{part_of(4, 70, 0.75F)});
    partials.add(365, std::array{part_of(364, 11, 0.5F)});
    for (const uint64_t frame : {0U, 1U, 2U, 3U, 6U, 7U}) partials.add(frame, {});
    CHECK(partials.take_whole().empty());
    partials.add(4, std::array{part_of(4, 30, 0.25F)});
    const std::vector<Reflection> whole = partials.take_whole();
    REQUIRE(whole.size() == 1);
    CHECK((whole[0].intensity == 100 && whole[0].variance == 108 && whole[0].partiality == 1));
    CHECK((whole[0].first_frame == 4 && whole[0].last_frame == 5));

    const std::vector<Reflection> rest = partials.take_all();
    REQUIRE(rest.size() == 1);
    CHECK((rest[0].intensity == 11 && rest[0].partiality == 0.5));
}

}  // namespace
}  // namespace beambroker::test
