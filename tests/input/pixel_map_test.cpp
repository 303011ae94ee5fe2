#include <cmath>

#include <fmt/core.h>
#include <tiffio.h>

#include "hdf5/hdf5.hpp"
#include "input/files/pixel_map_file.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

using Floats = std::vector<float>;

template <class T>
std::string stored(const std::vector<T>& values) {
    return std::string{text_of(bytes_of(values))};
}

/// 1 to 6, as 16-bit integers.
std::string six(bool big_endian = false) {
    std::vector<uint16_t> values{1, 2, 3, 4, 5, 6};
    for (uint16_t& value : values) value = static_cast<uint16_t>(value << (big_endian ? 8 : 0));
    return stored(values);
}

std::string npy(const char* descr, const char* shape, const std::string& values, bool fortran = false,
                char version = 1) {
    const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", descr,
                                           fortran ? "True" : "False", shape);
    return std::string{"\x93NUMPY"} + version + '\0' + static_cast<char>(header.size()) +
           std::string(version == 1 ? 1 : 3, '\0') + header + values;
}

std::string edf(const std::string& more, const std::string& values) {
    return "{\nDataType = UnsignedShort ;\nByteOrder = LowByteFirst ;\nDim_1 = 3 ;\nDim_2 = 2 ;\n" + more + "  }\n" +
           values;
}

/// The name says nothing of the format.
PixelMap map_of(std::string_view contents, const std::string& dataset = "") {
    return read_pixel_map(Scratch{}.write("map.dat", contents) + dataset);
}

void check_six(const PixelMap& map) {
    CHECK(map.width == 3);
    CHECK(map.height == 2);
    CHECK(map.values == Floats{1, 2, 3, 4, 5, 6});
}

void check_refused(std::string_view contents, const char* cause, const std::string& dataset = "") {
    const auto read = [&] { map_of(contents, dataset); };
    CHECK_MENTIONS(error_of(read), "map.dat: ");
    CHECK_MENTIONS(error_of(read), cause);
}

template <class Fill>
std::string hdf5(const Fill& fill) {
    const h5::Lock lock;
    const h5::Node file = h5::create_in_memory();
    fill(file);
    return std::string{text_of(h5::image_of(file))};
}

struct TiffOptions {
    const char* mode = "wl";
    int bits = 16;
    int compression = COMPRESSION_NONE;
    bool tiled = false;
    int samples = 1;
    int pages = 1;
};

constexpr uint32_t tiff_width = 21;
constexpr uint32_t tiff_height = 19;

unsigned planted(size_t x, size_t y, int bits) {
    return static_cast<unsigned>((x * x / 3 + 517 * y) % (size_t{1} << bits));
}

Bytes tiff_block(size_t left, size_t top, size_t width, size_t height, int bits) {
    Bytes block;
    for (size_t y = top; y < top + height; ++y) {
        for (size_t x = 0; x < width; ++x) {
            const unsigned value = planted(left + x, y, bits);
            if (bits == 16) append_little_endian(block, static_cast<uint16_t>(value));
            if (bits == 1 && x % 8 == 0) block.push_back(0);
            if (bits == 1) block.back() |= static_cast<uint8_t>(value << (7 - x % 8));
        }
    }
    return block;
}

std::string tiff(const TiffOptions& options) {
    const Scratch scratch;
    TIFF* file = TIFFOpen((scratch.path() / "a.tif").c_str(), options.mode);
    for (int page = 0; page < options.pages; ++page) {
        TIFFSetField(file, TIFFTAG_IMAGEWIDTH, tiff_width / static_cast<uint32_t>(options.samples));
        TIFFSetField(file, TIFFTAG_IMAGELENGTH, tiff_height);
        TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, options.bits);
        TIFFSetField(file, TIFFTAG_SAMPLESPERPIXEL, options.samples);
        TIFFSetField(file, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
        TIFFSetField(file, TIFFTAG_PHOTOMETRIC, options.samples == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
        TIFFSetField(file, TIFFTAG_COMPRESSION, options.compression);
        if (options.tiled) TIFFSetField(file, TIFFTAG_TILEWIDTH, 16);
        TIFFSetField(file, options.tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, 16);
        const auto write = options.tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
        const size_t width = options.tiled ? 16 : tiff_width;
        uint32_t index = 0;
        for (size_t top = 0; top < tiff_height; top += 16) {
            for (size_t left = 0; left < tiff_width; left += width) {
                const size_t rows = options.tiled ? 16 : std::min<size_t>(16, tiff_height - top);
                Bytes block = tiff_block(left, top, width, rows, options.bits);
                write(file, index++, block.data(), std::ssize(block));
            }
        }
        TIFFWriteDirectory(file);
    }
    TIFFClose(file);
    return std::string{text_of(read_file(scratch.path() / "a.tif"))};
}

TEST_CASE("a pixel map is read from .npy in every version and order") {
    for (const char version : {'\1', '\2', '\3'}) check_six(map_of(npy("<u2", "(2, 3)", six(), false, version)));
    check_six(map_of(npy(">i2", "(1, 2L, 3L)", six(true))));
    check_six(map_of(npy("<f8", "(2, 3)", stored<double>({1, 4, 2, 5, 3, 6}), true)));
    CHECK(map_of(npy("|b1", "(1, 2)", stored<uint8_t>({0, 1}))).values == Floats{0, 1});
    CHECK(map_of(npy("<i8", "(1, 2)", stored<int64_t>({-1, int64_t{1} << 40}))).values == Floats{-1, 0x1p40F});
    CHECK(map_of(npy("<f2", "(1, 3)", stored<uint16_t>({0x3C00, 0xC100, 1}))).values == Floats{1, -2.5F, 0x1p-24F});
}

TEST_CASE("no value of a pixel map becomes zero or infinite as a float") {
    const Floats values = map_of(npy("<f8", "(1, 5)", stored<double>({0, 1e-300, -1e-300, 1e300, NAN}))).values;
    CHECK(values[0] == 0);
    CHECK(values[1] > 0);
    CHECK(values[2] < 0);
    CHECK(std::isfinite(values[3]));
    CHECK(std::isnan(values[4]));
}

TEST_CASE("a pixel map is read from EDF in either byte order") {
    check_six(map_of(edf("Size = 12 ;\nTitle = a {brace} ;\n", six())));
    check_six(map_of("\n" + edf("BYTEORDER=HighByteFirst;\r\n", six(true))));
    check_six(map_of("{\nEDF_DataFormatVersion = 2.40 ;\n} \r\n" + edf("Compression = None ;\n", six())));
}

TEST_CASE("a pixel map is read from TIFF strips and tiles") {
    const TiffOptions options{GENERATE("wl", "wb", "w8"), GENERATE(1, 16), GENERATE(COMPRESSION_NONE, COMPRESSION_LZW),
                              GENERATE(false, true)};
    Floats expected;
    for (size_t y = 0; y < tiff_height; ++y) {
        for (size_t x = 0; x < tiff_width; ++x) expected.push_back(static_cast<float>(planted(x, y, options.bits)));
    }
    const PixelMap map = map_of(tiff(options));
    CHECK(map.width == tiff_width);
    CHECK(map.values == expected);
}

TEST_CASE("a pixel map in HDF5 is named, alone, or a master's mask") {
    const std::vector<uint32_t> values{1, 2, 3, 4, 5, 6};
    check_six(map_of(hdf5([&](const h5::Node& file) {
        file.array("axis", values);
        file.array("mask", values, {1, 2, 3});
    })));
    check_six(map_of(hdf5([&](const h5::Node& file) {
        const h5::Node detector =
            file.group("entry", "NXentry").group("instrument", "NXinstrument").group("eiger", "NXdetector");
        detector.array("flatfield", Floats(6), {2, 3});
        detector.array("pixel_mask", values, {2, 3});
    })));

    const std::string several = hdf5([&](const h5::Node& file) {
        file.array("dark", values, {2, 3});
        file.array("stack", std::vector<uint32_t>(12), {2, 2, 3});
        file.text("note", "text");
    });
    check_six(map_of(several, "::/dark"));
    check_refused(several, "/dark [2, 3], /stack [2, 2, 3]");
    check_refused(several, "no dataset /flat; its images are /dark", "::flat");
    check_refused(several, "holds 2 images", "::/stack");
    check_refused(several, "0 dimensions", "::/note");
    check_refused(several.substr(0, several.size() - 10), "truncated");
}

TEST_CASE("a file that is not one whole image is refused as a pixel map, with the cause") {
    check_refused("", "empty");
    check_refused("1,0\n0,1\n", "not a TIFF, HDF5, EDF or .npy");
    check_refused(npy("<u2", "(2, 3)", six()), "not HDF5", "::/mask");
    check_refused(npy("<u2", "(60000, 4000)", six()), "cut off");
    check_refused(npy("<u2", "(4294967296, 4294967296)", six()), "outside the limits");
    check_refused(npy("<u2", "(0, 3)", ""), "0 pixels");
    check_refused(npy("<u2", "(3, 2, 1)", six()), "3 dimensions");
    check_refused(npy("<c8", "(1, 1)", six()), "'<c8'");
    check_refused(edf("", six() + edf("", six())), "several images");
    check_refused(edf("Size = 24 ;\n", six() + six()), "24 bytes");
    check_refused(edf("Dim_1 = 1.5 ;\n", six()), "Dim_1");
    check_refused(edf("Compression = gzip ;\n", six()), "Compression");
    check_refused(tiff({.samples = 3}), "RGB");
    check_refused(tiff({.pages = 2}), "2 images");
    CHECK_MENTIONS(error_of([] { read_pixel_map("/no/such/mask.npy"); }), "mask.npy: No such file");
}

TEST_CASE("a pixel map that is cut off anywhere is refused") {
    const Scratch scratch;
    for (const std::string& whole : {npy("<u2", "(2, 3)", six()), edf("", six()), tiff({.bits = 1, .tiled = true})}) {
        for (size_t size = 0; size < whole.size(); size += 3) {
            CAPTURE(whole.substr(0, 2), size);
            CHECK_THROWS(read_pixel_map(scratch.write("cut", whole.substr(0, size))));
        }
    }
}

}  // namespace
}  // namespace beambroker::test
