#include <algorithm>
#include <array>

#include <bzlib.h>
#include <png.h>
#include <tiffio.h>
#include <zlib.h>

#include "core/error.hpp"
#include "input/files/formats.hpp"
#include "input/files/tiff_reader.hpp"
#include "input/unpack.hpp"
#include "tests/fuzz/targets.hpp"

namespace beambroker::fuzz {
namespace {

constexpr const char* pilatus_header = R"(# Detector: PILATUS3 6M, S/N 60-0119
# 2024-05-06T07:08:09.123
# Pixel_size 172e-6 m x 172e-6 m
# Silicon sensor, thickness 0.000450 m
# Exposure_time 0.009 s
# Exposure_period 0.01 s
# Count_cutoff 1048575 counts
# Threshold_setting: 6000 eV
# Wavelength 0.97 A
# Detector_distance 250 mm
# Beam_xy (1.5, 1.25) pixels
# Detector_2theta 0.0 deg.
# Start_angle 10.0 deg.
# Angle_increment 0.1 deg.
# Oscillation_axis X.CW +SLOW
)";

constexpr const char* imgcif_axes = R"(loop_
_axis.id _axis.type _axis.equipment _axis.depends_on
_axis.vector[1] _axis.vector[2] _axis.vector[3] _axis.offset[1] _axis.offset[2] _axis.offset[3]
SOURCE general source . 0 0 1 . . .
GON_OMEGA rotation goniometer . 1 0 0 . . .
GON_PHI rotation goniometer GON_OMEGA 0.6 0.8 0 . . .
SWING rotation detector . 1 0 0 . . .
Z translation detector SWING 0 0 -1 0 0 0
X translation detector Z 1 0 0 -20 30 0
Y translation detector X 0 -1 0 0 0 0
loop_
_diffrn_scan_frame_axis.axis_id _diffrn_scan_frame_axis.angle _diffrn_scan_frame_axis.displacement
GON_OMEGA 10 0 SWING 30 0 Z 0 250
_diffrn_scan_axis.axis_id GON_OMEGA
_diffrn_scan_axis.angle_increment 0.1
loop_
_array_structure_list.precedence _array_structure_list.axis_set_id _array_structure_list.direction
1 FAST increasing 2 SLOW increasing
loop_
_array_structure_list_axis.axis_set_id _array_structure_list_axis.axis_id
FAST X SLOW 'Y'
)";

void read_frames(FrameSource& source) {
    constexpr uint64_t most_frames = 4;
    for (uint64_t id = 0; id < std::min(source.frame_count(), most_frames); ++id) {
        const EncodedImage image = source.read(id).images.at(0);
        must([&] { return decode_chunk(image.chunk.view, image.format()); });
    }
    check_header(source.header());
}

// CBF

void read_cbf_file(ByteSpan input) {
    const MemoryFile file{input};
    read_frames(*open_cbf(file.path()));
    read_cbf_goniometer(file.path());
}

std::string cbf_of(const char* axes, const char* type, const char* digest_line) {
    using namespace std::string_view_literals;
    // Six differences, of all four widths.
    constexpr auto pixels =
        "\x01\xFF\x80\x00\x01\x80\x00\x80\x00\x00\x01\x00\x80\x00\x80\x00\x00\x00\x80\x01\0\0\0\0\0\0\0\x02"sv;
    return fmt::format(
        "###CBF: VERSION 1.5\ndata_seed\n_array_data.header_contents\n;\n{};\n{}_array_data.data\n;\n"
        "--CIF-BINARY-FORMAT-SECTION--\nContent-Type: application/octet-stream; conversions=\"x-CBF_BYTE_OFFSET\"\n"
        "X-Binary-Size: {}\nX-Binary-Element-Type: \"{} integer\"\n{}"
        "X-Binary-Size-Fastest-Dimension: 3\nX-Binary-Size-Second-Dimension: 2\n\n\x0C\x1A\x04\xD5{}\n;\n",
        pilatus_header, axes, pixels.size(), type, digest_line, pixels);
}

Inputs cbf_files() {
    return texts({cbf_of("", "signed 32-bit", "Content-MD5: d6dEQjhvLURslRnVAuBkyQ==\n"),
                  cbf_of("", "unsigned 8-bit", ""), cbf_of(imgcif_axes, "signed 16-bit", "")});
}

// TIFF

void read_tiff_file(ByteSpan input) {
    const MemoryFile file{input};
    read_frames(*open_tiff(file.path(), PixelType::int32));
    TiffReader{file.path()}.read_as_drawn(0);
}

struct TiffForm {
    const char* mode;
    int bits;
    int format;
    int compression;
    bool tiled;
    const char* description;
    int shown_as = PHOTOMETRIC_MINISBLACK;
};

Bytes tiff_of(const TiffForm& form) {
    const MemoryFile file;
    TIFF* out = TIFFOpen(file.path().c_str(), form.mode);
    require(out != nullptr, "libtiff can write");
    for (int page = 0; page < 2; ++page) {
        TIFFSetField(out, TIFFTAG_IMAGEWIDTH, 9);
        TIFFSetField(out, TIFFTAG_IMAGELENGTH, 4);
        TIFFSetField(out, TIFFTAG_BITSPERSAMPLE, form.bits);
        TIFFSetField(out, TIFFTAG_SAMPLEFORMAT, form.format);
        TIFFSetField(out, TIFFTAG_COMPRESSION, form.compression);
        TIFFSetField(out, TIFFTAG_PHOTOMETRIC, form.shown_as);
        if (std::array<uint16_t, 2> greys{0, 65535}; form.shown_as == PHOTOMETRIC_PALETTE) {
            TIFFSetField(out, TIFFTAG_COLORMAP, greys.data(), greys.data(), greys.data());
        }
        TIFFSetField(out, TIFFTAG_IMAGEDESCRIPTION, form.description);
        Bytes zeros(size_t{16} * 16 * 8);
        if (form.tiled) {
            TIFFSetField(out, TIFFTAG_TILEWIDTH, 16);
            TIFFSetField(out, TIFFTAG_TILELENGTH, 16);
            TIFFWriteTile(out, zeros.data(), 0, 0, 0, 0);
        } else {
            TIFFSetField(out, TIFFTAG_ROWSPERSTRIP, 3);
            for (uint32_t row = 0; row < 4; ++row) TIFFWriteScanline(out, zeros.data(), row, 0);
        }
        TIFFWriteDirectory(out);
    }
    TIFFClose(out);
    return read_file(file.path());
}

Inputs tiff_files() {
    return {tiff_of({"w", 32, SAMPLEFORMAT_INT, COMPRESSION_NONE, false, pilatus_header}),
            tiff_of({"wb", 12, SAMPLEFORMAT_UINT, COMPRESSION_PACKBITS, false, "ImageJ=1.54\nimages=2\n"}),
            tiff_of({"w8", 16, SAMPLEFORMAT_IEEEFP, COMPRESSION_LZW, true, R"({"truncated": true})"}),
            tiff_of({"w", 8, SAMPLEFORMAT_UINT, COMPRESSION_NONE, true, "tiles"}),
            tiff_of({"w", 1, SAMPLEFORMAT_UINT, COMPRESSION_NONE, false, "palette", PHOTOMETRIC_PALETTE}),
            tiff_of({"w", 8, SAMPLEFORMAT_UINT, COMPRESSION_NONE, false, "white is zero", PHOTOMETRIC_MINISWHITE}),
            tiff_of({"w", 64, SAMPLEFORMAT_IEEEFP, COMPRESSION_ADOBE_DEFLATE, false, "doubles"})};
}

// Arrays

void check_array(const NumberArray& array) {
    require(array.values.size() == array.floats().size() * array.type.bytes, "an array has a value for each pixel");
    array.pixels(PixelType::int32);
}

void read_edf_file(ByteSpan input) {
    if (!is_edf(input)) fail("it is not EDF");
    check_array(read_edf(input));
}

Inputs edf_files() {
    const std::string zeros(48, '\0');
    return texts({"{\nDim_1 = 8 ;\nDim_2 = 6 ;\nDataType = UnsignedByte ;\nCompression = None ;\n}\n" + zeros,
                  "\n{\r\nEDF_DataFormatVersion = 2.40 ;\r\n}\r\n{\nDim_1 = 3 ; Dim_2 = 2 ; Dim_3 = 1 ; Size = 48 ;\n"
                  "DataType = DoubleValue ; ByteOrder = HighByteFirst ;\n}\n" +
                      zeros,
                  "{ Dim_1=4; Dim_2=3; DataType=Signed32; ByteOrder=LowByteFirst; }\n" + zeros});
}

void read_edf_series(ByteSpan input) {
    const MemoryFile file{input};
    read_frames(*open_edf(file.path(), PixelType::float32));
}

Inputs edf_series() {
    const std::string image = "{\nDim_1 = 3 ;\nDim_2 = 2 ;\nSize = 24 ;\n}\n" + std::string(24, '\x3F');
    return texts(
        {"{\nEDF_DataFormatVersion = 2.40 ;\nDataType = FloatValue ;\nByteOrder = LowByteFirst ;\n"
         "Dummy = -10 ;\nDDummy = 0.1 ;\nWaveLength = 1e-10 ;\nSampleDistance = 2 m ;\nPSize_1 = 172_um ;\n"
         "PSize_2 = 172e-6 ;\nCenter_1 = 1.5 ;\nCenter_2 = 4 ;\nOffset_2 = 3 ;\nExposureTime = 0.1 ;\n}\n" +
         image + image});
}

void read_npy_file(ByteSpan input) {
    if (!is_npy(input)) fail("it is not .npy");
    check_array(read_npy(input));
}

Bytes npy_of(uint8_t version, std::string_view header) {
    Bytes file{0x93, 'N', 'U', 'M', 'P', 'Y', version, 0};
    append_little_endian(file, static_cast<uint16_t>(header.size()));
    if (version > 1) append_little_endian(file, uint16_t{0});
    append(file, bytes_of(header));
    file.resize(file.size() + 48);
    return file;
}

Inputs npy_files() {
    return {npy_of(1, "{'descr': '|b1', 'fortran_order': False, 'shape': (6, 8), }\n"),
            npy_of(2, "{'descr': '>f2', 'fortran_order': True, 'shape': (1L, 4L, 6L), }\n"),
            npy_of(3, "{'descr': '<i8', 'fortran_order': False, 'shape': (2, 3), }\n")};
}

void read_fit2d_file(ByteSpan input) {
    if (!is_fit2d_mask(input)) fail("it is not a Fit2D mask");
    check_array(read_fit2d_mask(input));
}

Inputs fit2d_files() {
    Bytes file;
    for (const uint32_t word : std::array<uint32_t, 7>{'M', 'A', 'S', 'K', 33, 2, 1}) append_little_endian(file, word);
    file.resize(1024);
    file.resize(1024 + 16, 0x5A);
    return {file};
}

void read_png_file(ByteSpan input) {
    if (!is_png(input)) fail("it is not a PNG");
    check_array(read_png(input));
}

Bytes png_in(png_uint_32 format) {
    png_image image{.version = PNG_IMAGE_VERSION, .width = 3, .height = 2, .format = format, .colormap_entries = 2};
    const std::array<uint16_t, 24> pixels{};
    const std::array<uint8_t, 6> palette{0, 0, 0, 255, 0, 0};
    Bytes file(1000);
    png_alloc_size_t size = file.size();
    require(png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data(), 0, palette.data()) != 0,
            "libpng can write");
    file.resize(size);
    return file;
}

Inputs png_files() {
    return {png_in(PNG_FORMAT_GRAY), png_in(PNG_FORMAT_LINEAR_Y), png_in(PNG_FORMAT_RGBA),
            png_in(PNG_FORMAT_RGB_COLORMAP)};
}

void read_packed(ByteSpan input) {
    const Bytes contents = unpack({input.begin(), input.end()});
    const bool packed = text_of(input).starts_with("\x1F\x8B") || text_of(input).starts_with("BZh");
    require(packed || text_of(contents) == text_of(input), "what is not packed stays as it is");
}

Inputs packed_files() {
    Bytes contents = some_pixels(200, 2);
    const MemoryFile file;
    gzFile out = gzopen(file.path().c_str(), "wb");
    gzwrite(out, contents.data(), static_cast<unsigned>(contents.size()));
    gzclose(out);
    const Bytes gzipped = read_file(file.path());

    unsigned size = 1000;
    Bytes bzipped(size);
    BZ2_bzBuffToBuffCompress(reinterpret_cast<char*>(bzipped.data()), &size, reinterpret_cast<char*>(contents.data()),
                             static_cast<unsigned>(contents.size()), 1, 0, 0);
    bzipped.resize(size);
    Bytes both = gzipped;
    append(both, bzipped);
    return {gzipped, bzipped, both};
}

}  // namespace

Target cbf_target() {
    return {"cbf", {{read_cbf_file, cbf_files}}};
}

Target tiff_target() {
    return {"tiff", {{read_tiff_file, tiff_files}}};
}

Target arrays_target() {
    return {"arrays",
            {{read_edf_file, edf_files},
             {read_edf_series, edf_series},
             {read_npy_file, npy_files},
             {read_packed, packed_files},
             {read_fit2d_file, fit2d_files},
             {read_png_file, png_files}}};
}

}  // namespace beambroker::fuzz
