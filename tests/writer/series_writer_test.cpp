#include "writer/series_writer.hpp"

#include "analysis/crystallography/summaries.hpp"
#include "config/load.hpp"
#include "hdf5/reader.hpp"
#include "tests/support/catch.hpp"
#include "tests/writer/crystal_samples.hpp"
#include "writer/frame_reader.hpp"
#include "writer/series_results.hpp"

namespace beambroker::test {
namespace {

FramePtr shared_numbered(uint64_t id) {
    return std::make_shared<const Frame>(Picture{5, 3, PixelType::uint16, static_cast<int64_t>(id)}.frame(id));
}

/// A series of four frames, two in each file.
struct Series {
    explicit Series(double increment_deg) {
        header.frame_count = 4;
        header.goniometer = {{.name = "omega", .increment_deg = increment_deg}};
        const auto shared = std::make_shared<const SeriesHeader>(header);
        files.emplace(
            writer, shared, *settings, [masked = shared] { return HeaderPtr{masked}; }, SeriesWriter::Agreed{},
            SeriesWriter::Listener{[](FlushCount) {}, [](const Path&, Range) {}, [](const auto&) {}});
        results.emplace(results_writer, shared, layout, settings->json,
                        SeriesResults::Listener{[this] { return paths; }, [](const Path&) {},
                                                [this](const std::string& error) { files->note_failure(error); }});
    }

    void close(const std::vector<SeriesResult>& of_series = {}) {
        files->close(report, results->close(4, report, of_series));
    }

    template <class T>
    std::vector<T> read(const std::string& path) const {
        const h5::Lock lock;
        return h5::Reader{report.master_file}.values<T>("/entry/" + path);
    }

    Scratch scratch;
    Problems problems;
    SettingsPtr settings = settings_with({assignment("writer.directory", scratch.path()), "writer.frames_per_file=2"});
    Writer writer{settings->writer, problems};
    SeriesHeader header = Picture{5, 3, PixelType::uint16}.header();
    LayoutPtr layout = layout_of({count_column("indexed"), count_column("reflections_integrated")});
    SeriesPaths paths{scratch.path(), "series_" + std::to_string(header.key.id)};
    SeriesReport report{.verdict = Verdict::complete};
    std::optional<SeriesWriter> files;
    ResultsWriter results_writer{problems};
    std::optional<SeriesResults> results;
};

TEST_CASE("a rotation series ends with its lattice, its sums and an MTZ file", "[threads]") {
    Series series{0.5};
    for (uint64_t id = 0; id < 4; ++id) series.files->write(shared_numbered(id));
    series.files->store(4);
    series.results->add(result_of(0, series.layout, {int64_t{1}, int64_t{1}}, {reflection_numbered(99)}));
    series.results->add(std::vector{reflection_numbered(1), reflection_numbered(2)});
    const Lattice lattice{{Vec3{0, 50, 0}, Vec3{-50, 0, 0}, Vec3{0, 0, 20}}};
    SweepModel model{scan_of(series.header), {lattice, {'t', 'P', 'c'}}, series.header.geometry};
    model.geometry.corner_m = {7 * model.geometry.pixel_x_m, 9 * model.geometry.pixel_y_m, 0.125};
    series.close(results_of(SweepReport{model, {{20, 50, 50}, {90, 90, 90}}}));

    CHECK(series.report.verdict == Verdict::complete);
    CHECK(series.report.warnings.empty());
    CHECK(series.read<int32_t>("reflections/h") == std::vector{1, 2});
    CHECK(series.read<double>("MX/unitCell") == std::vector<double>{20, 50, 50, 90, 90, 90});
    CHECK(series.read<double>("sweep/lattice") == std::vector<double>{0, 50, 0, -50, 0, 0, 0, 0, 20});
    CHECK(series.read<double>("sweep/distance").at(0) == Approx(125));
    CHECK(series.read<double>("sweep/beam_center").at(0) == Approx(7));
    CHECK(series.read<double>("sweep/beam_center").at(1) == Approx(9));
    CHECK(text_of(read_file(series.paths.mtz())).starts_with("MTZ "));
    CHECK_FALSE(name_taken(series.paths.stream()));
}

TEST_CASE("a rotation series without a lattice says why, and has no cell or MTZ file", "[threads]") {
    Series series{0.5};
    series.files->store(4);
    series.close(results_of(SweepReport{.absent = "too few spots"}));
    CHECK_FALSE(name_taken(series.paths.mtz()));
    const h5::Lock lock;
    const h5::Reader master{series.report.master_file};
    CHECK(master.text("/entry/sweep/absent") == "too few spots");
    CHECK_FALSE(master.exists("/entry/MX/unitCell"));
}

TEST_CASE("stills that are indexed get a stream, which names their master", "[threads]") {
    Series series{0};
    series.files->store(4);
    series.results->add(result_of(3, series.layout, {int64_t{0}, int64_t{0}}));
    series.close();
    CHECK_MENTIONS(read_text_file(series.paths.stream()), series.report.master_file + "\nEvent: //3\n");
}

TEST_CASE("stored frames are read back, but for those that were vetoed", "[threads]") {
    Series series{0};
    FrameReader reader{series.files->record(), series.paths};
    for (const uint64_t id : {0U, 1U, 3U}) series.files->write_vetoed(shared_numbered(id));
    series.files->write(shared_numbered(2));
    series.files->store(4);
    CHECK_FALSE(reader.read(1));
    const EncodedImage image = reader.read(2).value().images.at(0);
    CHECK(decode_chunk(image.chunk.view, image.format()) == Picture{5, 3, PixelType::uint16, 2}.bytes());

    series.close();
    CHECK(series.report.missing.empty());
    CHECK(series.report.written == 1);
    CHECK(series.report.flushed == 1);
    CHECK(series.report.flushed_below == 4);
}

}  // namespace
}  // namespace beambroker::test
