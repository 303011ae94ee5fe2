#include "config/poni.hpp"

#include "config/overrides.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

constexpr const char* pose = "Distance: 0.2\nPoni1: 0.01\nPoni2: 0.02\nRot1: 0\nRot2: 0\nRot3: 0\n";

Poni poni_with(const std::string& lines) {
    return read_poni(Scratch{}.write("a.poni", pose + lines));
}

Poni poni_for(const std::string& detector, const std::string& config = "{}") {
    return poni_with("poni_version: 2\nDetector: " + detector + "\nDetector_config: " + config + "\n");
}

TEST_CASE("a PONI file that only names its detector has that detector's pixel size") {
    CHECK(poni_for("Pilatus2M").pixel1_m == 172e-6);
    CHECK(poni_for("PilatusCdTe1M").pixel2_m == 172e-6);
    CHECK(poni_for("Pilatus4_CdTe_2M").pixel1_m == 150e-6);
    CHECK(poni_for("Eiger2_4M", R"({"orientation": 3})").pixel2_m == 75e-6);
    CHECK(poni_for("lambda 750k").pixel1_m == 55e-6);
    CHECK(poni_with("Detector: Jungfrau4M\n").pixel1_m == 75e-6);
}

TEST_CASE("a pixel size is not guessed from a name that does not fix it") {
    for (const char* name : {"Detector", "RayonixMx225", "Mar345", "Perkin", "eiger_corrected.h5", "pilatus/custom"}) {
        CAPTURE(name);
        CHECK_FALSE(poni_for(name).pixel1_m);
    }
}

TEST_CASE("a stated pixel size comes before the named detector's") {
    const Poni second = poni_for("Pilatus2M", R"({"pixel1": 1e-4})");
    CHECK(second.pixel1_m == 1e-4);
    CHECK(second.pixel2_m == 172e-6);
    CHECK(poni_with("Detector: Pilatus2M\nPixelSize1: 1e-4\nPixelSize2: 2e-4\n").pixel2_m == 2e-4);

    const Scratch scratch;
    const std::string file = "geometry.poni_file=" + scratch.write("a.poni", std::string{pose} + "Detector: Eiger4M");
    SeriesHeader header;
    header.channels.resize(1);
    apply_overrides(*settings_with({file}), header);
    CHECK(header.geometry.pixel_x_m == 75e-6);
    apply_overrides(*settings_with({file, "geometry.pixel_size_mm=0.15"}), header);
    CHECK(header.geometry.pixel_x_m == Approx(150e-6));
}

TEST_CASE("binning multiplies a PONI file's pixel size") {
    CHECK(poni_for("Eiger4M", R"({"binning": 2})").pixel2_m == 150e-6);
    const Poni uneven = poni_for("Detector", R"({"pixel1": 1e-4, "pixel2": 1e-4, "binning": [2, 4]})");
    CHECK(uneven.pixel1_m == 2e-4);
    CHECK(uneven.pixel2_m == 4e-4);
    CHECK_MENTIONS(error_of([] { poni_for("Eiger4M", R"({"binning": [0, 1]})"); }), "binning");
    CHECK_MENTIONS(error_of([] { poni_for("Eiger4M", R"({"binning": "2x2"})"); }), "binning");
}

}  // namespace
}  // namespace beambroker::test
