#include <algorithm>
#include <numeric>

#include "hdf5/reader.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"
#include "writer/claim.hpp"
#include "writer/data_file.hpp"
#include "writer/recover.hpp"

namespace beambroker::test {
namespace {

/// Every pixel is the frame's number.
Frame numbered(uint64_t id, Encoding encoding = Encoding::bslz4) {
    return Picture{5, 3, PixelType::uint16, static_cast<int64_t>(id)}.frame(id, encoding);
}

SeriesRecord record_of(uint64_t frames, uint64_t frames_per_file) {
    SeriesHeader header = Picture{5, 3, PixelType::uint16}.header();
    header.frame_count = frames;
    return {std::make_shared<const SeriesHeader>(header), frames_per_file, "{}"};
}

/// The first pixel of each row, as the HDF5 library reads it.
std::vector<uint16_t> rows_of(const Path& path) {
    const h5::Lock lock;
    const auto pixels = h5::Reader{path}.values<uint16_t>("/entry/data/data");
    std::vector<uint16_t> rows;
    for (size_t i = 0; i < pixels.size(); i += 15) rows.push_back(pixels[i]);
    return rows;
}

TEST_CASE("HDF5 finds every chunk through an index of one, two or three levels") {
    const uint64_t rows = GENERATE(1U, 64U, 65U, 4096U, 4097U);
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s"};
    std::vector<uint16_t> expected(rows);
    std::iota(expected.begin(), expected.end(), 0);
    std::vector<uint16_t> arrival = expected;
    std::shuffle(arrival.begin(), arrival.end(), std::mt19937{rows});

    DataFile file{paths, 0, 1};
    for (const uint16_t id : arrival) {
        if (id % 10 == 7) {
            expected[id] = 65535;
        } else {
            file.append(numbered(id));
        }
    }
    seal_data_file(record_of(rows, rows), paths, 0, rows, {PixelType::uint16, Encoding::bslz4});
    CHECK(rows_of(paths.data(0)) == expected);
}

TEST_CASE("a data file has a round number of frames, of up to 2 GB before compression") {
    const auto frames_of = [](uint32_t width, uint32_t height, std::optional<PixelType> type, size_t channels,
                              std::optional<uint64_t> frames = {}) {
        return usual_frames_per_file({.frame_count = frames,
                                      .width = width,
                                      .height = height,
                                      .pixel_type = type,
                                      .channels = std::vector<Channel>(channels)});
    };
    CHECK(frames_of(512, 512, PixelType::uint32, 1) == 1000);
    CHECK(frames_of(1028, 1062, PixelType::uint16, 1) == 500);
    CHECK(frames_of(4148, 4362, std::nullopt, 1) == 50);
    CHECK(frames_of(4148, 4362, PixelType::uint16, 2) == 20);
    CHECK(frames_of(4148, 4362, PixelType::uint16, 1, 199) == 50);
    CHECK(frames_of(4148, 4362, PixelType::uint16, 1, 200) == 20);
    CHECK(frames_of(4148, 4362, PixelType::uint16, 1, 5000) == 50);
    CHECK(frames_of(8192, 8192, PixelType::uint32, 2) == 10);
}

TEST_CASE("a mask that follows a record replaces its own, unless it is cut off") {
    Bytes bytes = encode_record(record_of(3, 2));
    const size_t record_bytes = bytes.size();
    const SharedArray<uint32_t> mask = share(std::vector<uint32_t>(15, 256));
    append(bytes, encode_later_mask(mask));
    CHECK(same_values(decode_record(bytes).header->channels.front().mask, mask));
    for (size_t size = record_bytes; size < bytes.size(); ++size)
        CHECK(decode_record(ByteSpan{bytes}.first(size)).header->channels.front().mask == nullptr);
}

TEST_CASE("the checksum in journals is XXH3") {
    CHECK(checksum_of({}) == 0x2D06800538D394C2);
    Bytes bytes(5000);
    std::iota(bytes.begin(), bytes.end(), uint8_t{0});
    for (const size_t size : {0U, 100U, 1024U, 5000U}) {
        const ByteSpan whole = ByteSpan{bytes}.first(size);
        Bytes used;
        CHECK(checksum_in_pieces(whole, 1024, [&](ByteSpan piece) { append(used, piece); }) == checksum_of(whole));
        CHECK(std::ranges::equal(used, whole));
    }
}

TEST_CASE("without checksums, a frame of an open file is given back only if it decodes") {
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s"};
    replace_file(paths.record(), encode_record(record_of(3, 10)));
    DataFile file{paths, 0, 1};
    for (uint64_t id = 0; id < 3; ++id) {
        Frame frame = numbered(id + 1000);
        frame.id = id;
        file.append(frame);
    }
    Journal journal = read_journal(paths.journal(0));
    Bytes as_first_released = format_entry(*journal.format);
    for (JournalFrame& frame : journal.frames) {
        frame.checksums.clear();
        append(as_first_released, frame_entry(frame));
    }
    replace_file(paths.journal(0), as_first_released);
    constexpr size_t framing_bytes = 16;
    File::open_for_update(paths.data(0)).write_at(journal.frames[1].chunks[0].offset + framing_bytes, Bytes(4));

    CHECK(recover_series(paths).value().missing == std::vector<Range>{{1, 1}});
    CHECK(rows_of(paths.data(0)) == std::vector<uint16_t>{1000, 65535, 1002});
}

TEST_CASE("a journal that is cut off anywhere gives back every frame before the cut") {
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s"};
    DataFile file{paths, 0, 1};
    std::vector<uintmax_t> ends;
    for (uint64_t id = 0; id < 3; ++id) {
        file.append(numbered(id));
        ends.push_back(std::filesystem::file_size(paths.journal(0)));
    }
    for (uintmax_t size = ends.back() + 1; size-- > 0;) {
        std::filesystem::resize_file(paths.journal(0), size);
        const auto whole_entries = std::ranges::count_if(ends, [&](uintmax_t end) { return end <= size; });
        REQUIRE(std::ssize(read_journal(paths.journal(0)).frames) == whole_entries);
    }
}

TEST_CASE("a series is rebuilt from its record and journals alone, once its writer is gone") {
    const Scratch scratch;
    std::optional<Claim> claim = claim_name(scratch.path(), "s", 4);
    const SeriesPaths paths = claim->paths;
    claim->record.write_at(0, encode_record(record_of(8, 2)));
    DataFile{paths, 0, 1}.append(numbered(1, Encoding::lz4));
    DataFile{paths, 2, 1}.append(numbered(4, Encoding::lz4));
    CHECK(find_unfinished_series(scratch.path()).empty());

    claim.reset();
    REQUIRE(find_unfinished_series(scratch.path()).size() == 1);
    const SeriesReport report = recover_series(paths).value();
    CHECK(report.verdict == Verdict::incomplete);
    CHECK(report.missing == std::vector<Range>{{0, 0}, {2, 3}, {5, 7}});
    CHECK(rows_of(paths.master()) == std::vector<uint16_t>{65535, 1, 65535, 65535, 4});
    CHECK(find_unfinished_series(scratch.path()).empty());
}

TEST_CASE("a name is not given twice, nor where any of its files exists") {
    const Scratch scratch;
    const Claim first = claim_name(scratch.path(), "s", 3);
    scratch.write("s_2_data_000003.h5", "someone else's");
    CHECK(first.paths.name == "s");
    CHECK(claim_name(scratch.path(), "s", 3).paths.name == "s_3");
    CHECK(claim_name(scratch.path(), "../up", 1).paths.master().parent_path() == scratch.path());
}

TEST_CASE("sealing never writes over a file that is not the series'") {
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s"};
    scratch.write("s_data_000001.h5", "someone else's");
    CHECK_THROWS(DataFile{paths, 0, 1}.append(numbered(0)));
    CHECK_THROWS(seal_data_file(record_of(1, 1), paths, 0, 1, {}));
    CHECK(read_text_file(paths.data(0)) == "someone else's");
}

}  // namespace
}  // namespace beambroker::test
