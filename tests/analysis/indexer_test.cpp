#include "analysis/crystallography/index/indexer.hpp"

#include <limits>

#include "tests/support/catch.hpp"
#include "tests/support/crystals.hpp"
#include "tests/support/session.hpp"

namespace beambroker::test {
namespace {

using indexing::Answer;
using indexing::Status;

/// On the processor that this test program is for.
struct ListIndexer {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    std::unique_ptr<indexing::Search> search =
        engines_on_gpu() ? gpu::only_with_cuda([&] { return indexing::make_gpu_search(fallbacks, FftBackend::cufft); })
                         : indexing::make_cpu_search();
    IndexSettings settings = settings_with({with_indexing})->analysis.get<IndexSettings>();

    Answer index(const std::vector<Vec3>& spots, const std::optional<UnitCell>& cell) {
        settings.unit_cell = cell;
        Answer answer = indexing::Indexer{settings, *search}.all_lattices(spots);
        CHECK(fallbacks.count(gpu::Fallback::indexer) == 0);
        return answer;
    }
};

constexpr UnitCell orthorhombic{{48, 67, 91}, {90, 90, 90}};

std::vector<Vec3> strays(size_t count, std::mt19937& random) {
    std::uniform_real_distribution<double> across{-0.3, 0.3};
    std::vector<Vec3> spots(count);
    for (Vec3& spot : spots) spot = unit({across(random), across(random), 1}) - Vec3{0, 0, 1};
    return spots;
}

void append(std::vector<Vec3>& spots, const std::vector<Vec3>& more) {
    spots.insert(spots.end(), more.begin(), more.end());
}

TEST_CASE("each of the 14 Bravais lattices is found among stray spots, with its cell and without", "[fft]") {
    const std::vector<std::pair<std::string, UnitCell>> lattices{
        {"aP", {{43, 57, 71}, {81, 74, 68}}},    {"mP", {{47, 61, 78}, {90, 104, 90}}},
        {"mC", {{112, 59, 67}, {90, 98, 90}}},   {"oP", orthorhombic},
        {"oC", {{66, 101, 73}, {90, 90, 90}}},   {"oI", {{64, 83, 104}, {90, 90, 90}}},
        {"oF", {{79, 104, 133}, {90, 90, 90}}},  {"tP", {{58, 58, 131}, {90, 90, 90}}},
        {"tI", {{93, 93, 62}, {90, 90, 90}}},    {"hP", {{71, 71, 96}, {90, 90, 120}}},
        {"hR", {{104, 104, 87}, {90, 90, 120}}}, {"cP", {{69, 69, 69}, {90, 90, 90}}},
        {"cI", {{78, 78, 78}, {90, 90, 90}}},    {"cF", {{118, 118, 118}, {90, 90, 90}}}};
    std::mt19937 random{1};
    ListIndexer indexer;
    for (const auto& [symbol, cell] : lattices) {
        const Lattice truth = in_any_orientation(cell, random);
        std::vector<Vec3> spots = spots_on_still(truth, symbol[1], 200, random);
        append(spots, strays(60, random));
        for (const bool given : {true, false}) {
            CAPTURE(symbol, given);
            const Answer answer = indexer.index(spots, given ? std::optional{cell} : std::nullopt);
            REQUIRE(answer.lattices.size() == 1);
            const indexing::Solution& found = answer.lattices.front();
            CHECK(found.bravais.symbol() == symbol);
            CHECK(same_lattice(found.basis.lattice, truth));
            CHECK(found.spots >= 195);
            CHECK(found.residual < 0.06);
        }
    }
}

TEST_CASE("three crystals on one still are told apart, up to the number that is allowed", "[fft]") {
    std::mt19937 random{2};
    std::vector<Lattice> crystals;
    std::vector<Vec3> spots;
    for (const size_t count : {240U, 160U, 100U}) {
        append(spots,
               spots_on_still(crystals.emplace_back(in_any_orientation(orthorhombic, random)), 'P', count, random));
    }
    ListIndexer indexer;
    const Answer answer = indexer.index(spots, GENERATE(true, false) ? std::optional{orthorhombic} : std::nullopt);
    REQUIRE(answer.lattices.size() == 3);
    for (size_t i = 0; i < 3; ++i) CHECK(same_lattice(answer.lattices[i].basis.lattice, crystals[i]));
    indexer.settings.max_lattices = 2;
    CHECK(indexer.index(spots, orthorhombic).lattices.size() == 2);
}

TEST_CASE("a sparse still is indexed with its cell, and a cell that is 3% off is corrected") {
    std::mt19937 random{3};
    ListIndexer indexer;
    for (int trial = 0; trial < 5; ++trial) {
        const Lattice truth = in_any_orientation(orthorhombic, random);
        const Answer sparse = indexer.index(spots_on_still(truth, 'P', 25, random), orthorhombic);
        REQUIRE(sparse.lattices.size() == 1);
        CHECK(same_lattice(sparse.lattices.front().basis.lattice, truth));

        const Answer off = indexer.index(spots_on_still(truth, 'P', 150, random), {{{49.4, 65, 93}, {90, 90, 90}}});
        REQUIRE(off.lattices.size() == 1);
        CHECK(same_lattice(off.lattices.front().basis.lattice, truth));
    }
}

TEST_CASE("what cannot be indexed is refused by name", "[fft]") {
    std::mt19937 random{4};
    ListIndexer indexer;
    std::vector<Vec3> spots = spots_on_still(in_any_orientation(orthorhombic, random), 'P', 300, random);
    CHECK(indexer.index(spots, {{{48, 67, 91}, {30, 40, 100}}}).status == Status::impossible_cell);
    CHECK(indexer.index(spots, {{{48, 0, 91}, {90, 90, 90}}}).status == Status::impossible_cell);
    CHECK(indexer.index(spots, {{{48, 67, 45.5}, {90, 90, 90}}}).status == Status::cell_too_small);
    CHECK(indexer.index(spots, {{{55, 75, 110}, {90, 90, 90}}}).status == Status::no_lattice);

    const std::optional<UnitCell> cell = GENERATE(true, false) ? std::optional{orthorhombic} : std::nullopt;
    CHECK(indexer.index({}, cell).status == Status::too_few_spots);
    CHECK(indexer.index({spots.begin(), spots.begin() + 9}, cell).status == Status::too_few_spots);
    CHECK(indexer.index(strays(300, random), cell).status == Status::no_lattice);
    CHECK(indexer.index(std::vector(100, spots.back()), cell).status == Status::no_lattice);
    CHECK(indexer.index(std::vector(100, Vec3{}), cell).status == Status::no_lattice);
    CHECK(indexer.index(spots, cell).status == Status::indexed);
    for (const double bad : {std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::infinity(), 1e9}) {
        spots[7].y = bad;
        CHECK(indexer.index(spots, cell).status == Status::bad_spots);
    }
}

}  // namespace
}  // namespace beambroker::test
