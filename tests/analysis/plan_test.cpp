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

}  // namespace
}  // namespace beambroker::test
