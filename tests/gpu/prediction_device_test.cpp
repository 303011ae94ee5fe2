#include "analysis/crystallography/integrate/reflection_list.cuh"
#include "gpu/fallback.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/crystals.hpp"

namespace beambroker::test {
namespace {

TEST_CASE("the device predicts the CPU's reflections in their order, however many they are") {
    using namespace integration;
    const SeriesHeader header = simulator::CrystalExperiment{{.stills = true}}.header();
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    const gpu::Stream stream{fallbacks};
    ReflectionList list{stream};
    std::mt19937 random{5};
    // They fit at first, then need more room, then are more than are kept, and then are none.
    for (const auto& [length_A, crystals, least, most] :
         std::initializer_list<std::tuple<double, int32_t, size_t, size_t>>{
             {60, 8, 1000, 16'000},
             {250, 2, 17'000, 400'000},
             {1200, 1, most_reflections, most_reflections},
             {1, 1, 0, 0}}) {
        CAPTURE(length_A);
        std::vector<StillPrediction> lattices;
        std::vector<Reflection> expected;
        for (int32_t number = 0; number < crystals; ++number) {
            const Crystal crystal{
                in_any_orientation({{length_A, 1.1 * length_A, 0.9 * length_A}, {90, 100, 90}}, random),
                {'m', number % 2 == 0 ? 'P' : 'C', 'b'},
                {4e-4, 1e-3}};
            const StillPrediction& lattice = lattices.emplace_back(Aperture{header.width, header.height, {}, 0.9},
                                                                   header.geometry, crystal, number, 3);
            lattice.for_each_reflection({0, lattice.rows()}, [&](const Reflection& one) { expected.push_back(one); });
        }
        expected.resize(std::min(expected.size(), most_reflections));
        CHECK(expected.size() >= least);
        CHECK(expected.size() <= most);

        list.predict(lattices);
        stream.wait();
        if (list.predicts_again()) stream.wait();
        CHECK_FALSE(list.predicts_again());
        std::vector<Reflection> found(list.size());
        stream.copy(found.data(), list.view().reflections, found.size() * sizeof(Reflection));
        stream.wait();
        CHECK((found == expected));
    }
}

}  // namespace
}  // namespace beambroker::test
