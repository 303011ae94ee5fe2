#include "writer/frame_reader.hpp"

#include <thread>

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"
#include "writer/data_file.hpp"

namespace beambroker::test {
namespace {

Picture picture_of(uint64_t id) {
    return {5, 3, PixelType::uint16, static_cast<int64_t>(id)};
}

SeriesRecord record_with(uint64_t frames_per_file) {
    return {std::make_shared<const SeriesHeader>(picture_of(0).header()), frames_per_file, "{}"};
}

bool is_frame(const std::optional<Frame>& frame, uint64_t id) {
    if (!frame || frame->id != id) return false;
    const EncodedImage& image = frame->images.at(0);
    return decode_chunk(image.chunk.view, image.format()) == picture_of(id).bytes();
}

TEST_CASE("a frame can be read back as soon as it is written, and after its file is sealed") {
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s"};
    const SeriesRecord record = record_with(3);
    FrameReader reader{record, paths};
    CHECK_FALSE(reader.read(2));

    DataFile first{paths, 0, 1};
    first.append(picture_of(2).frame(2, Encoding::lz4));
    CHECK(is_frame(reader.read(2), 2));
    CHECK_FALSE(reader.read(0));
    CHECK_FALSE(reader.read(4));

    first.append(picture_of(0).frame(0, Encoding::lz4));
    DataFile{paths, 1, 1}.append(picture_of(4).frame(4, Encoding::lz4));
    seal_data_file(record, paths, 0, 3, {PixelType::uint16, Encoding::lz4});
    for (const uint64_t id : {4U, 0U, 2U}) CHECK(is_frame(reader.read(id), id));
    CHECK_FALSE(reader.read(1));  // lost, though its row has a chunk of no-data pixels
}

TEST_CASE("frames that are listed already are read without their journal") {
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s"};
    DataFile file{paths, 0, 1};
    for (uint64_t id = 0; id < 2; ++id) file.append(picture_of(id).frame(id));
    FrameReader reader{record_with(10), paths};
    CHECK(is_frame(reader.read(0), 0));
    std::filesystem::remove(paths.journal(0));
    CHECK(is_frame(reader.read(1), 1));
}

TEST_CASE("a data file that has lost a frame's bytes is named") {
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s"};
    DataFile file{paths, 0, 1};
    file.append(picture_of(0).frame(0));
    std::filesystem::resize_file(paths.data(0), file.size() - 1);
    CHECK_MENTIONS(error_of([&] { FrameReader{record_with(10), paths}.read(0); }), "000001.h5 does not hold frame 0");
}

TEST_CASE("a reader that follows a lane gets every frame whole") {
    const Scratch scratch;
    const SeriesPaths paths{scratch.path(), "s"};
    const SeriesRecord record = record_with(100);
    constexpr uint64_t files = 3;
    const std::jthread lane{[&] {
        for (uint64_t index = 0; index < files; ++index) {
            DataFile file{paths, index, 1};
            for (uint64_t id = 100 * index; id < 100 * (index + 1); ++id) file.append(picture_of(id).frame(id));
            seal_data_file(record, paths, index, 100, {PixelType::uint16, Encoding::bslz4});
        }
    }};
    FrameReader reader{record, paths};
    for (uint64_t id = 0; id < 100 * files; ++id) {
        std::optional<Frame> frame;
        while (!(frame = reader.read(id))) std::this_thread::yield();
        REQUIRE(is_frame(frame, id));
    }
}

}  // namespace
}  // namespace beambroker::test
