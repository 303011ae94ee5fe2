#include "analysis/azint/bin_map.hpp"
#include "analysis/spots/resolution_mask.hpp"
#include "core/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

TEST_CASE("without a distance the profile is withheld, with the remedy, and spots are still found") {
    SeriesHeader header = Picture{50, 40, PixelType::uint16}.header();
    header.geometry.corner_m.z = 0;
    const PlanPtr plan = make_plan(settings_with({}), header);
    CHECK(plan->warnings == std::vector<std::string>{"azimuthal integration is off: the detector distance is 0; set it "
                                                     "on the detector or as geometry.distance_mm"});
    CHECK_THROWS(plan->layout->find("az_int_profile"));
    CHECK_NOTHROW(plan->layout->find("spot_count"));
}

TEST_CASE("a plan is reused only if nothing that it depends on has changed") {
    const SettingsPtr settings = settings_with({});
    SeriesHeader header = Picture{50, 40, PixelType::uint16}.header();
    std::vector<uint32_t> mask(header.pixel_count());
    header.channels[0].mask = share(mask);
    const PlanPtr first = make_plan(settings, header);
    header.key.id += 1;
    header.channels[0].mask = share(mask);
    CHECK(make_plan(settings, header, first) == first);

    const int change = GENERATE(0, 1, 2, 3);
    mask[9] = 1;
    if (change == 0) header.channels[0].mask = share(mask);
    if (change == 1) header.channels[0].mask = nullptr;
    if (change == 2) header.geometry.wavelength_A = 1.01;
    if (change == 3) header.limits.saturation = 5;
    CHECK(make_plan(settings, header, first) != first);
}

TEST_CASE("a new threshold keeps the large tables, and a new geometry keeps only the axis of an open series") {
    SeriesHeader header = Picture{50, 40, PixelType::uint16}.header();
    const PlanPtr first = make_plan(settings_with({"analysis.spots.d_min_A=20"}), header);
    const SettingsPtr settings = settings_with({"analysis.spots.d_min_A=20", "analysis.spots.sigma_strong=4"});
    const PlanPtr second = continue_plan(settings, header, first);
    CHECK(second->tables.find<azint::BinMap>() == first->tables.find<azint::BinMap>());
    CHECK(second->tables.find<ResolutionMask>() == first->tables.find<ResolutionMask>());

    header.geometry.wavelength_A = 1.1;
    const PlanPtr third = continue_plan(settings, header, second);
    CHECK(third->tables.find<azint::BinMap>() != first->tables.find<azint::BinMap>());
    CHECK(third->tables.find<ResolutionMask>() != first->tables.find<ResolutionMask>());
    CHECK(third->layout->constants == first->layout->constants);
    CHECK(make_plan(settings, header, third)->layout->constants == make_plan(settings, header)->layout->constants);
    CHECK(make_plan(settings, header, third)->layout->constants != first->layout->constants);
}

TEST_CASE("what rests on a missing geometry or on a file of another size is withheld, and the rest is not") {
    SeriesHeader header = Picture{50, 40, PixelType::uint16}.header();
    const PixelMap other{"other.tif", 40, 50, std::vector<float>(2000)};
    const auto warnings = [&](const std::vector<std::string>& assignments) {
        return join(make_plan(settings_with(assignments, {other}), header)->warnings, "; ");
    };
    CHECK(warnings({"analysis.azint.flat_file=other.tif"}) ==
          "azimuthal integration is off: analysis.azint.flat_file: other.tif has 40 x 50 pixels, but the frames have "
          "50 x 40");
    CHECK_MENTIONS(warnings({R"(mask.files=["other.tif"])"}), "spot finding is off: mask.files: other.tif has 40 x 50");
    CHECK_MENTIONS(warnings({"mask.runs=[[40, 0, 3]]"}), "[40, 0, 3] lies outside");

    header.geometry.wavelength_A = 0;
    CHECK_MENTIONS(warnings({"analysis.spots.method=adaptive"}), "spot finding is off: the adaptive method needs");
    CHECK_MENTIONS(warnings({"analysis.spots.d_max_A=30"}), "spot finding is off: the wavelength is 0");
    const PlanPtr plan = make_plan(
        settings_with({R"(analysis.rois={"a": {"q_inv_A": [0, 1]}, "b": {"box_px": [0, 0, 5, 5]}})"}), header);
    CHECK_MENTIONS(join(plan->warnings, "; "), "the region of interest a is off");
    CHECK_FALSE(plan->layout->find_if_any("roi_a_sum"));
    CHECK(plan->layout->find_if_any("roi_b_sum"));
}

}  // namespace
}  // namespace beambroker::test
