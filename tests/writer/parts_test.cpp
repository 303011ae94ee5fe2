#include "input/files/inputs.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"
#include "writer/assemble.hpp"
#include "writer/data_file.hpp"
#include "writer/recover.hpp"

namespace beambroker::test {
namespace {

Frame numbered_for_part(uint64_t id) {
    return Picture{5, 3, PixelType::uint16, static_cast<int64_t>(id)}.frame(id);
}

/// What three ranks leave of ten frames, five to a file, when their job is killed. Frame 3 never came, and rank 0 has
/// none of the second file.
struct Killed {
    Killed() {
        SeriesHeader header = Picture{5, 3, PixelType::uint16}.header();
        header.frame_count = 10;
        record.header = std::make_shared<const SeriesHeader>(header);
        replace_file(paths.record(), encode_record(record));
        for (size_t rank = 0; rank < ids_of_rank.size(); ++rank) {
            std::map<uint64_t, DataFile> files;
            for (const uint64_t id : ids_of_rank[rank]) {
                files.try_emplace(id / 5, paths.part(rank, 3), id / 5, 1).first->second.append(numbered_for_part(id));
            }
        }
    }

    void check_frames(const std::vector<uint64_t>& ids) const {
        const auto source = open_inputs({paths.master()}, nullptr);
        for (const uint64_t id : ids) {
            CHECK(text_of(source->read(id).images.at(0).chunk.view) ==
                  text_of(numbered_for_part(id).images.at(0).chunk.view));
        }
    }

    const std::vector<std::vector<uint64_t>> ids_of_rank{{2, 0}, {1, 4, 5, 9, 7}, {6, 8}};
    Scratch scratch;
    SeriesPaths paths{scratch.path(), "job"};
    SeriesRecord record{.frames_per_file = 5, .settings_json = "{}", .ranks = 3};
};

TEST_CASE("recovery puts the frames of all ranks in order") {
    const Killed job;
    const SeriesReport report = recover_series(job.paths).value();
    CHECK(report.verdict == Verdict::incomplete);
    CHECK(report.missing == std::vector<Range>{{3, 3}});
    job.check_frames({0, 1, 2, 4, 5, 6, 7, 8, 9});
    for (const auto& entry : std::filesystem::directory_iterator{job.scratch.path()}) {
        CHECK(entry.path().extension() != ".journal");
    }
}

TEST_CASE("a part that is gone costs only its own frames, and they come back with it") {
    const Killed job;
    const Path part = job.paths.part(2, 3).data(1);
    std::filesystem::rename(part, job.scratch.path() / "away");
    const SeriesReport without = recover_series(job.paths).value();
    CHECK(without.verdict == Verdict::failed);
    CHECK_MENTIONS(without.error, part.string());
    CHECK(without.missing == std::vector<Range>{{3, 3}, {6, 6}, {8, 8}});
    job.check_frames({0, 5, 7, 9});

    std::filesystem::rename(job.scratch.path() / "away", part);
    CHECK(recover_series(job.paths).value().missing == std::vector<Range>{{3, 3}});
    job.check_frames({5, 6, 7, 8, 9});
}

TEST_CASE("the file over the parts is written once, and never in the place of another's") {
    const Killed job;
    const StoredFormat format{PixelType::uint16, numbered_for_part(0).images.at(0).encoding};
    size_t frames = 0;
    for (const Journal& part : assemble_file(job.record, job.paths, 0, 5, format).journals)
        frames += part.frames.size();
    CHECK(frames == 4);
    const File first = File::open_for_reading(job.paths.data(0));
    CHECK(assemble_file(job.record, job.paths, 0, 5, format).readable);
    CHECK(first.has_name());

    replace_file(job.paths.data(1), bytes_of("somebody's"));
    CHECK_MENTIONS(assemble_file(job.record, job.paths, 1, 5, format).error, "is not this series'");
    CHECK(text_of(read_file(job.paths.data(1))) == "somebody's");
}

TEST_CASE("a series is not recovered while a rank outlives rank 0") {
    const Killed job;
    {
        const File lock = File::create(job.paths.part(2, 3).lock());
        REQUIRE(lock.try_lock() == File::Lock::taken);
        CHECK_MENTIONS(error_of([&] { recover_series(job.paths); }), "still being written by rank 2");
    }
    CHECK(recover_series(job.paths).value().written == 9);
    CHECK_FALSE(name_taken(job.paths.part(2, 3).lock()));
}

}  // namespace
}  // namespace beambroker::test
