#include "writer/export/crystfel_stream.hpp"

#include <sstream>

#include "tests/support/catch.hpp"
#include "tests/writer/crystal_samples.hpp"
#include "writer/claim.hpp"
#include "writer/export/crystal_files.hpp"

namespace beambroker::test {
namespace {

SeriesHeader still_header() {
    SeriesHeader header = Picture{400, 300, PixelType::uint16}.header();
    header.geometry.wavelength_A = 1;
    return header;
}

LayoutPtr indexing_layout() {
    return layout_of({count_column("indexed"), count_column("hit"), list_column("spot_x_px"), list_column("spot_y_px"),
                      list_column("spot_intensity"), list_column("spot_d_A"), list_column("lattice_d_min_A")});
}

FrameResult blank(uint64_t id) {
    const std::vector<float> none;
    return *result_of(id, indexing_layout(), {int64_t{0}, int64_t{0}, none, none, none, none, {}});
}

FrameResult indexed(const Bravais& bravais = {'t', 'P', 'c'}) {
    FrameResult result = blank(12);
    const Lattice lattice{{Vec3{0, 50, 0}, Vec3{-50, 0, 0}, Vec3{0, 0, 200}}};
    result.crystals = {{lattice, bravais, Mosaic{0.001, 0.0025}, Vec3{1e-5, -2e-5, 0}}};
    result.values.back() = std::vector{4.0F, NAN};
    return result;
}

std::string chunk_of(const FrameResult& result) {
    std::string text;
    append_stream_chunk(text, still_header(), std::vector<std::string>{"p0"}, "/data/s_master.h5", result);
    return text;
}

size_t count_of(const std::string& text, std::string_view part) {
    size_t count = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
    return count;
}

void check_has(const std::string& text, std::string_view part) {
    CAPTURE(text, part);
    CHECK(count_of(text, part) == 1);
}

TEST_CASE("a stream's chunk is in CrystFEL's units, and counts pixels from the corner") {
    FrameResult result = indexed();
    using List = std::vector<float>;
    result.values = {int64_t{1}, int64_t{1}, List{0}, List{299}, List{1234.5F}, List{4}, List{4}};
    result.reflections = {reflection_numbered(-11)};
    const std::string chunk = chunk_of(result);
    check_has(chunk, "----- Begin chunk -----\nImage filename: /data/s_master.h5\nEvent: //12\n");
    check_has(chunk, "hit = 1\nindexed_by = file\nphoton_energy_eV = 12398.419843\n");
    check_has(chunk, "Panel\n   0.50  299.50       2.50     1234.50 p0\nEnd of peak list\n");
    check_has(chunk, "Cell parameters 5.00000 5.00000 20.00000 nm, 90.00000 90.00000 90.00000 deg\n");
    check_has(chunk, "bstar = -0.2000000 ");
    check_has(chunk, "0.0000000 +0.0500000 nm^-1\nlattice_type = tetragonal\ncentering = P\nunique_axis = c\n");
    check_has(chunk, "profile_radius = 0.0200000 nm^-1\npredict_refine/det_shift x = 0.0100 y = -0.0200 mm\n");
    check_has(chunk, "diffraction_resolution_limit = 2.50 nm^-1 or 4.00 A\n");
    check_has(chunk,
              "panel\n -11   -2    3    1000.00      40.00       0.00       1.50  100.25  200.75 p0\n"
              "End of reflections\n--- End crystal\n----- End chunk -----\n");
}

TEST_CASE("a stream's numbers read back, however small or great") {
    const float value = GENERATE(0.F, -0.004F, -0.006F, 0.995F, 9.999F, -99.996F, 123456.78F, -8999999.F, 9e6F, -3e38F);
    FrameResult result = indexed();
    result.reflections = {reflection_numbered(-511)};
    result.reflections[0].intensity = value;
    const std::string chunk = chunk_of(result);
    std::istringstream row{chunk.substr(chunk.find("panel\n") + 6)};
    std::array<double, 5> numbers{};
    for (double& number : numbers) row >> number;
    CHECK(numbers[0] == -511);
    CHECK(numbers[3] == Approx(value).margin(0.0051).epsilon(1e-6));
    CHECK(numbers[4] == 40);
}

TEST_CASE("each crystal of a stream has its own reflections, without those that cannot be merged") {
    FrameResult result = indexed();
    result.crystals.push_back(result.crystals[0]);
    for (const int32_t h : {101, 102, 103, 104, 512}) result.reflections.push_back(reflection_numbered(h));
    result.reflections[0].crystal = 1;
    result.reflections[2].flags |= Reflection::overloaded;
    result.reflections[3].intensity = std::numeric_limits<float>::quiet_NaN();
    const std::string chunk = chunk_of(result);
    const size_t second = chunk.rfind("--- Begin crystal");
    CHECK(count_of(chunk, " p0\n") == 2);
    CHECK_MENTIONS(chunk.substr(0, second), "num_reflections = 1\nnum_saturated_reflections = 1\n");
    CHECK_MENTIONS(chunk.substr(0, second), "\n 102 ");
    CHECK_MENTIONS(chunk.substr(second), "num_reflections = 1\nnum_saturated_reflections = 0\n");
    CHECK_MENTIONS(chunk.substr(second), "\n 101 ");
}

TEST_CASE("a stream names lattices as CrystFEL does") {
    CHECK_MENTIONS(chunk_of(indexed({'h', 'R', 'c'})), "= hexagonal\ncentering = H\nunique_axis = c\n");
    CHECK_MENTIONS(chunk_of(indexed({'m', 'C', 'b'})), "= monoclinic\ncentering = C\nunique_axis = b\n");
    CHECK_MENTIONS(chunk_of(indexed({'c', 'F'})), "= cubic\ncentering = F\nunique_axis = *\n");
    CHECK_MENTIONS(chunk_of(indexed({'t', 'P'})), "= triclinic\ncentering = P\nunique_axis = *\n");
}

TEST_CASE("a stream has a unit cell only if one was given") {
    CHECK(count_of(stream_preamble(still_header(), {}), "unit cell") == 0);
    const GivenCell index{.unit_cell = UnitCell{{30, 40.5, 50}, {90, 101, 90}}, .centering = 'C'};
    CHECK_MENTIONS(stream_preamble(still_header(), index),
                   "= monoclinic\ncentering = C\nunique_axis = b\na = 30 A\nb = 40.5 A\nc = 50 A\nal = 90 deg\n"
                   "be = 101 deg\nga = 90 deg\n----- End unit cell -----\n");
}

TEST_CASE("the stream grows by a chunk for each analysed still, from when the series indexes") {
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s", {.mode = 0640}};
    CrystalFiles files{{paths, std::make_shared<const SeriesHeader>(still_header()), settings_with({})->json}};
    files.add(*result_of(0, layout_of({}), {}));
    CHECK_FALSE(name_taken(paths.stream()));

    files.add(blank(1));
    files.add({.frame_id = 2, .outcome = Outcome::skipped});
    files.add(indexed());
    const std::string text = read_text_file(paths.stream());
    CHECK(text.starts_with("CrystFEL stream format 2.3\n"));
    CHECK(count_of(text, "----- End chunk -----\n") == 2);
    check_has(text, "Event: //1\nImage serial number: 2\nhit = 0\nindexed_by = none\n");
    CHECK(files.close({13}).empty());
    CHECK(std::filesystem::status(paths.stream()).permissions() == std::filesystem::perms{0640});
}

TEST_CASE("a rotation series has no stream") {
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s"};
    SeriesHeader header = still_header();
    header.goniometer = {{.name = "chi"}, {.name = "phi", .increment_deg = -0.1}};
    CrystalFiles{{paths, std::make_shared<const SeriesHeader>(header), settings_with({})->json}}.add(indexed());
    CHECK_FALSE(name_taken(paths.stream()));
}

TEST_CASE("a stream whose name was taken meanwhile is one warning, and overwrites nothing") {
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s"};
    scratch.write("s.stream", "someone else's");
    CrystalFiles files{{paths, std::make_shared<const SeriesHeader>(still_header()), settings_with({})->json}};
    files.add(indexed());
    const std::vector<std::string> warnings = files.close({13});
    REQUIRE(warnings.size() == 1);
    check_has(warnings[0], "s.stream: File exists");
    CHECK(read_text_file(paths.stream()) == "someone else's");
}

TEST_CASE("a name is not given where its stream or MTZ file exists") {
    const Scratch scratch;
    scratch.write("s.stream", "");
    scratch.write("s_2.mtz", "");
    CHECK(claim_name(scratch.path(), "s", 1).paths.name == "s_3");
}

}  // namespace
}  // namespace beambroker::test
