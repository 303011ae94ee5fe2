#include <random>

#include "analysis/crystallography/integrate/reach.hpp"
#include "analysis/crystallography/merge/data_set.hpp"
#include "analysis/crystallography/merge/report.hpp"
#include "analysis/crystallography/merge/wilson.hpp"
#include "core/json.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::merging {
namespace {

/// Stills of a crystal in P 4, of which every second is indexed the other way.
std::vector<PiecePtr> ambiguous_stills(uint32_t count) {
    std::mt19937 random{1};
    std::vector<double> wilson(size_t{8} * 8 * 8);
    for (double& intensity : wilson) intensity = 1000 * std::exponential_distribution{}(random);
    std::uniform_int_distribution index{1, 7};
    std::vector<PiecePtr> pieces;
    for (uint32_t frame = 0; frame < count; ++frame) {
        Piece piece{{.key = {0, frame}, .cell = {{30, 30, 20}, {90, 90, 90}}}};
        const double scale = std::lognormal_distribution{0.0, 0.4}(random);
        for (int i = 0; i < 120; ++i) {
            const Indices own{index(random), index(random), index(random)};
            const int place = (own[0] * 8 + own[1]) * 8 + own[2];
            const double expected = scale * wilson[static_cast<size_t>(place)];
            const double seen = std::normal_distribution{expected, std::sqrt(expected + 30)}(random);
            piece.measurements.push_back(
                *measurement_of(frame % 2 == 0 ? own : Indices{own[1], own[0], -own[2]}, seen, expected + 30, 0));
        }
        pieces.push_back(std::make_shared<const Piece>(std::move(piece)));
    }
    return pieces;
}

TEST_CASE("merged data do not depend on the number of threads, or on the order of the crystals", "[threads]") {
    std::vector<PiecePtr> pieces = ambiguous_stills(40);
    const Json alone = report_on(merge(pieces, {}), {});
    CHECK(alone["laue_group"] == "4/m");
    CHECK(alone["crystals_reindexed"] == 20);
    std::ranges::reverse(pieces);
    CHECK(report_on(merge(pieces, {.threads = {3}}), {}) == alone);
}

TEST_CASE("stills that are added roughly give nearly the statistics of scaling them all") {
    const std::vector<PiecePtr> pieces = ambiguous_stills(80);
    Merged early = merge(std::span{pieces}.first(40), {});
    add_roughly(early, std::span{pieces}.subspan(40), [] { return false; });
    const Json rough = report_on(early, {});
    const Json exact = report_on(merge(pieces, {}), {});
    CHECK(rough["crystals"] == 80);
    CHECK(real_in(rough["roughly_scaled"]) == Approx(40 * 120).epsilon(0.01));
    for (const char* key : {"observations", "completeness", "i_over_sigma", "r_meas", "r_pim", "cc_half"}) {
        INFO(key);
        CHECK(real_in(rough["overall"][key]) == Approx(real_in(exact["overall"][key])).epsilon(0.03));
    }
}

TEST_CASE("amplitudes are the moments of French and Wilson's distribution") {
    const bool centric = GENERATE(false, true);
    const double intensity = GENERATE(-300.0, -8.0, 0.0, 5.0, 38.0, 42.0, 3000.0);
    constexpr double sigma = 2;
    constexpr double expected = 50;
    const double nearest = std::max(intensity, 0.0);
    double total = 0, sum = 0, squares = 0;
    for (double f = 0.0005; f < 60; f += 0.001) {
        const double prior = centric ? (nearest - f * f) / (2 * expected) : std::log(f) + (nearest - f * f) / expected;
        const double density =
            std::exp(prior + (std::pow(nearest - intensity, 2) - std::pow(f * f - intensity, 2)) / (2 * sigma * sigma));
        total += density, sum += density * f, squares += density * f * f;
    }
    const Amplitude found = amplitude_of(intensity, sigma, expected, centric);
    CHECK(found.value == Approx(sum / total).epsilon(0.003));
    CHECK(found.sigma == Approx(std::sqrt(squares / total - std::pow(sum / total, 2))).epsilon(0.01));
}

TEST_CASE("each lattice on a still has its own resolution limit, whatever a stray spot says") {
    std::mt19937 random{1};
    std::vector<Reflection> reflections;
    for (const auto& [lattice, limit_A] : {std::pair{0, 2.0F}, {1, 3.5F}, {2, INFINITY}}) {
        for (float inverse_d = 0.05F; inverse_d < 0.7F; inverse_d += 0.0003F) {
            const float signal =
                std::isfinite(limit_A) ? 0.5F * std::exp(5 * (1 - std::pow(inverse_d * limit_A, 2.0F))) : -1;
            reflections.push_back({.crystal = lattice,
                                   .d_A = 1 / inverse_d,
                                   .intensity = std::normal_distribution{signal, 1.0F}(random),
                                   .variance = 1});
        }
        reflections.back().intensity = 1e5;
    }
    CHECK(integration::resolution_limit_A(reflections, 0) == Approx(2.0).epsilon(0.05));
    CHECK(integration::resolution_limit_A(reflections, 1) == Approx(3.5).epsilon(0.08));
    CHECK(std::isnan(integration::resolution_limit_A(reflections, 2)));
}

TEST_CASE("labels are texts, numbers or flags, and get names that are safe and differ") {
    Labels labels;
    CHECK(labels.of(R"({"t": 1})", "t") == 1);
    CHECK(labels.of(R"({"t": 1.0})", "t") == 1);
    CHECK(labels.of(R"("{\"t\": true}")", "t") == 2);
    CHECK(labels.of(R"({"t": "a/b"})", "t") == 3);
    CHECK(labels.of(R"({"t": "a b"})", "t") == 4);
    CHECK(labels.warning().empty());
    CHECK(labels.names() == std::vector<std::string>{"1", "true", "a_b", "a_b-2"});
    for (const char* without : {"", "[1]", "{", R"({"t": [1]})", R"({"t": null})"}) CHECK(labels.of(without, "t") == 0);
    for (int number = 5; number <= 17; ++number) CHECK(labels.of(dump({{"t", number}}), "t") == number % 17);
    CHECK_THAT(labels.warning(), Catch::Contains("5 have no \"t\"") && Catch::Contains("1 have a label beyond"));
}

TEST_CASE("a data set that has given way to later ones says what it lacks") {
    NamedDataSets sets;
    const std::weak_ptr<DataSet> first = sets.open("first");
    CHECK(sets.open("first") == first.lock());
    for (size_t i = 0; i < NamedDataSets::most_kept; ++i) CHECK(sets.open(std::to_string(i))->warnings().empty());
    CHECK(first.expired());
    CHECK_THAT(sets.open("first")->warnings().at(0), Catch::Contains("lack 2 earlier series"));
}

}  // namespace
}  // namespace beambroker::merging
