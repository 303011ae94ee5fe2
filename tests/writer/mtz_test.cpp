#include <fmt/core.h>

#include "analysis/crystallography/summaries.hpp"
#include "tests/support/catch.hpp"
#include "tests/writer/crystal_samples.hpp"
#include "writer/export/crystal_files.hpp"
#include "writer/export/mtz_export.hpp"

namespace beambroker::test {
namespace {

/// Reads the file by the format's own description: 80 bytes, the rows, and then lines of 80 letters.
struct MtzFile {
    static constexpr size_t columns = 16;

    explicit MtzFile(const Path& path) : bytes{read_file(path)} {
        const size_t header_at = 4 * (load_little_endian<uint32_t>(&bytes.at(4)) - size_t{1});
        for (size_t at = 80; at < header_at; at += 4 * columns) rows.push_back(floats(at, columns));
    }

    std::vector<float> floats(size_t at, size_t count) const {
        std::vector<float> values(count);
        for (size_t i = 0; i < count; ++i) values[i] = load_little_endian<float>(&bytes.at(at + 4 * i));
        return values;
    }
    std::string line(std::string_view start) const {
        return std::string{text_of(bytes).substr(text_of(bytes).find(start), 80)};
    }
    /// They follow two lines and 29 integers.
    std::vector<float> batch_floats(int number) const {
        return floats(text_of(bytes).find(fmt::format("BH {:8}", number)) + 160 + size_t{4} * 29, 156);
    }

    Bytes bytes;
    std::vector<std::vector<float>> rows;
};

Crystal crystal_of(const UnitCell& cell, const Bravais& bravais) {
    return {Lattice::of(cell), bravais};
}

/// Ten frames of half a degree, from 30.
struct Sweep {
    Sweep() {
        header.goniometer = {{.name = "omega", .start_deg = 30, .increment_deg = 0.5}};
        model.geometry = header.geometry;
    }

    std::vector<std::string> write(const std::vector<Reflection>& reflections) const {
        const LayoutPtr layout = layout_of({count_column("indexed"), count_column("reflections_integrated")});
        ResultsFile results{paths.results(), {}, *layout, 10, Motion::rotation};
        results.add(reflections);
        CrystalFiles files{{paths, std::make_shared<const SeriesHeader>(header), settings_with(assignments)->json}};
        return files.close({10, results.close(10, {}), results_of(SweepReport{model})});
    }

    Scratch scratch;
    SeriesPaths paths{scratch.path(), "s"};
    SeriesHeader header = Picture{400, 300, PixelType::uint16}.header();
    std::vector<std::string> assignments;
    SweepModel model{{{-1, 0, 0}, radians(30), radians(0.5)}, crystal_of({{30, 40, 50}, {90.1, 90, 90}}, {'o', 'P'})};
};

TEST_CASE("an MTZ file has corrected intensities in the asymmetric unit, less the overloaded and the barely seen") {
    std::vector<Reflection> reflections(4, reflection_numbered(1));
    reflections[1].flags |= Reflection::overloaded;
    reflections[2].partiality = 0.49F;
    reflections[3].partiality = 0.5F;
    reflections[3].k = 2;
    reflections[3].frame = 10;
    reflections[3].last_frame = 9;
    const Sweep sweep;
    REQUIRE(sweep.write(reflections).empty());

    const MtzFile mtz{sweep.paths.mtz()};
    CHECK_MENTIONS(mtz.line("SYMINF"), "'P 2 2 2'");
    CHECK_MENTIONS(mtz.line("CELL "), "30.0000   40.0000   50.0000   90.0000   90.0000   90.0000");
    REQUIRE(mtz.rows.size() == 2);
    // One change of sign is a twofold axis and Friedel's law, which makes M/ISYM even.
    const float symmetry = mtz.rows[0][3];
    CHECK(static_cast<int>(symmetry) % 2 == 0);
    CHECK(mtz.rows[0] ==
          std::vector<float>{1, 2, 3, symmetry, 6, 250, 10, 1.5, 1, 100.25, 200.75, 32.75, 0.25, 1, 247.5, 7.5});
    CHECK(mtz.rows[1] == std::vector<float>{1, 2, 3, 1, 10, 500, 20, 1.5, 0.5, 100.25, 200.75, 35, 0.25, 1, 495, 15});
}

TEST_CASE("an MTZ file's intensities are divided by the share that the sensor absorbs along the ray") {
    Sweep sweep;
    sweep.header.sensor_material = "Si";
    sweep.header.sensor_thickness_m = 450e-6;
    sweep.header.geometry.wavelength_A = 1;
    const Reflection reflection = reflection_numbered(1);
    // The ray then meets the sensor at 45°.
    sweep.header.geometry.place({reflection.x_px + 0.1 / sweep.header.geometry.pixel_x_m, reflection.y_px}, 0.1);
    REQUIRE(sweep.write({reflection}).empty());
    constexpr double attenuation_length_m = 250e-6;  // of silicon at 12.4 keV
    const std::vector<float> row = MtzFile{sweep.paths.mtz()}.rows.at(0);
    CHECK(row[13] == Approx(1 - std::exp(-std::numbers::sqrt2 * 450e-6 / attenuation_length_m)).epsilon(0.01));
    CHECK(row[5] == Approx(250 / row[13]));
    CHECK(row[14] == Approx(247.5 / row[13]));
}

TEST_CASE("an MTZ batch header puts a reflection where the crystal has it, whichever way the axis turns") {
    const double sense = GENERATE(1, -1);
    Sweep sweep;
    sweep.header.goniometer[0].increment_deg *= sense;
    sweep.model.scan.increment_rad *= sense;
    sweep.model.crystal = crystal_of({{30, 40, 50}, {90, 90, 90}}, {'o', 'P'});
    sweep.model.crystal.lattice = sweep.model.crystal.lattice.turned({1, 2, 3}, 0.7);
    REQUIRE(sweep.write({reflection_numbered(1)}).empty());

    const std::vector<float> batch = MtzFile{sweep.paths.mtz()}.batch_floats(5);
    CHECK(batch[37] - batch[36] == Approx(0.5));
    CHECK(batch[86] == Approx(sweep.header.geometry.wavelength_A));
    const auto vector_at = [&](size_t at) { return Vec3{batch[at], batch[at + 1], batch[at + 2]}; };
    const Lattice u{{vector_at(6), vector_at(9), vector_at(12)}};
    const Vec3 axis = vector_at(38);
    const Vec3 beam = -1 * vector_at(83);
    const Vec3 found = rotate(u.at({1. / 30, -2. / 40, 3. / 50}), axis, radians(batch[36]));

    const Vec3 true_axis{-sense, 0, 0};
    const Vec3 planted =
        rotate(sweep.model.crystal.lattice.reciprocal().at({1, -2, 3}), {-1, 0, 0}, radians(30 + sense * 2));
    CHECK(dot(found, axis) == Approx(dot(planted, true_axis)).margin(1e-7));
    CHECK(dot(found, beam) == Approx(planted.z).margin(1e-7));
    CHECK(dot(found, cross(axis, beam)) == Approx(dot(planted, cross(true_axis, {0, 0, 1}))).margin(1e-7));
}

TEST_CASE("an MTZ file claims no symmetry that the axes do not have") {
    const auto group = [](const UnitCell& cell, const Bravais& bravais) {
        return mtz_space_group(crystal_of(cell, bravais), std::nullopt);
    };
    CHECK(group({{30, 40, 50}, {80, 85, 95}}, {'a', 'P'}) == "P 1");
    CHECK(group({{30, 40, 50}, {90, 100, 90}}, {'m', 'I', 'b'}) == "I 1 2 1");
    CHECK(group({{30, 40, 50}, {90, 90, 100}}, {'m', 'P', 'c'}) == "P 1 1 2");
    CHECK(group({{30, 40, 50}, {80, 85, 95}}, {'m', 'C'}) == "C 1");
    CHECK(group({{30, 40, 50}, {90, 90, 90}}, {'o', 'F'}) == "F 2 2 2");
    CHECK(group({{30, 30, 50}, {90, 90, 90}}, {'t', 'I', 'c'}) == "I 4");
    CHECK(group({{30.1, 30, 30}, {90, 90, 90}}, {'t', 'P', 'a'}) == "P 1");
    CHECK(group({{30, 30, 50}, {90, 90, 120}}, {'h', 'P', 'c'}) == "P 3");
    CHECK(group({{30, 30, 50}, {90, 90, 120}}, {'h', 'R', 'c'}) == "R 3");
    CHECK(group({{30, 30, 30}, {90, 90, 90}}, {'c', 'I'}) == "I 2 3");
    CHECK(group({{30, 30, 30}, {60, 60, 60}}, {'c', 'P'}) == "P 1");
}

TEST_CASE("an MTZ file is in the space group that was set, or says why not") {
    Sweep sweep;
    SECTION("it fits") {
        sweep.assignments = {R"(analysis.index.space_group="19")"};
        CHECK(sweep.write({reflection_numbered(1)}).empty());
        CHECK_MENTIONS(MtzFile{sweep.paths.mtz()}.line("SYMINF"), "'P 21 21 21'");
    }
    SECTION("it does not") {
        sweep.assignments = {R"(analysis.index.space_group="P 43 21 2")"};
        CHECK_MENTIONS(sweep.write({reflection_numbered(1)}).at(0), "is in P 2 2 2, because");
    }
}

TEST_CASE("an MTZ file that cannot be written is a warning, and leaves nothing behind") {
    const Sweep sweep;
    SECTION("its name was taken meanwhile") {
        sweep.scratch.write("s.mtz", "someone else's");
        CHECK_MENTIONS(sweep.write({reflection_numbered(1)}).at(0), "s.mtz: File exists");
        CHECK(read_text_file(sweep.paths.mtz()) == "someone else's");
    }
    SECTION("nothing was measured") {
        CHECK_MENTIONS(sweep.write({}).at(0), "no reflection");
        CHECK_FALSE(name_taken(sweep.paths.mtz()));
    }
    CHECK_FALSE(name_taken(sweep.scratch.path() / "s.mtz.tmp"));
}

}  // namespace
}  // namespace beambroker::test
