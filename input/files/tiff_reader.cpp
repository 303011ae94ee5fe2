#include "input/files/tiff_reader.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <fstream>

#include <nlohmann/json.hpp>
#include <tiffio.h>

#include "core/error.hpp"
#include "core/series.hpp"
#include "core/text.hpp"
#include "input/files/palette.hpp"

namespace beambroker {
namespace {

using Kind = NumberType::Kind;

/// Keeps the message in `kept`, if that is given and empty. Returning 1 stops libtiff from printing it.
[[gnu::format(printf, 4, 0)]] int keep_message(TIFF*, void* kept, const char*, const char* format, va_list arguments) {
    if (auto* message = static_cast<std::string*>(kept); message != nullptr && message->empty()) {
        std::array<char, 512> text{};
        std::vsnprintf(text.data(), text.size(), format, arguments);
        *message = printable(text.data(), text.size());
    }
    return 1;
}

TIFF* open_quietly(const Path& path, std::string& error) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options{TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree};
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
    // Not mapped into memory, where a file that shrinks would end the process.
    TIFF* file = TIFFOpenExt(path.c_str(), "rm", options.get());
    if (file != nullptr) return file;
    if (File::open_for_reading(path).size() == 0) fail("the file is empty");
    if (error.starts_with(path.string() + ": ")) error.erase(0, path.string().size() + 2);
    fail("the TIFF is cut off or damaged: {}", error);
}

template <class T>
T field(TIFF* file, uint32_t tag) {
    T value{};
    TIFFGetFieldDefaulted(file, tag, &value);
    return value;
}

NumberType tiff_type(uint16_t format, size_t bits) {
    const bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
    if (is_unsigned && bits < 16) return {Kind::unsigned_integer, bits <= 8 ? 1U : 2U};
    if (bits % 8 != 0) fail("its pixels of {} bits are not supported", bits);
    if (is_unsigned) return NumberType::of(Kind::unsigned_integer, bits / 8);
    if (format == SAMPLEFORMAT_INT) return NumberType::of(Kind::signed_integer, bits / 8);
    if (format == SAMPLEFORMAT_IEEEFP) return NumberType::of(Kind::floating, bits / 8);
    fail("its pixels are not integers or real numbers");
}

/// Pixels that do not fill whole bytes are packed, highest bit first.
void copy_row(const uint8_t* from, size_t bits, size_t count, size_t bytes, uint8_t* to) {
    if (bits == 8 * bytes) {
        std::memcpy(to, from, count * bytes);
        return;
    }
    for (size_t i = 0; i < count; ++i) {
        unsigned value = 0;
        for (size_t bit = i * bits; bit < (i + 1) * bits; ++bit) {
            value = value << 1 | (unsigned{from[bit / 8]} >> (7 - bit % 8) & 1);
        }
        std::memcpy(to + i * bytes, &value, bytes);
    }
}

/// How many pages ImageJ says there are. In a file above 4 GiB it describes only the first.
size_t announced_pages(std::string_view description) {
    constexpr std::string_view key = "\nimages=";
    const size_t at = description.find(key);
    size_t count = 0;
    if (description.starts_with("ImageJ=") && at != std::string_view::npos) {
        std::from_chars(description.data() + at + key.size(), description.data() + description.size(), count);
    }
    return count;
}

/// How many pixels tifffile says there are, if it describes only the first page. Otherwise 0.
double truncated_pixels(const std::string& description) {
    if (description.find(R"("truncated": true)") == std::string::npos) return 0;
    const auto fields = nlohmann::json::parse(description, nullptr, false);
    if (!fields.contains("shape"))
        fail("it describes only the first of its images, and does not say how many there are");
    double pixels = 1;
    for (const auto& side : fields["shape"]) pixels *= side.is_number_unsigned() ? side.get<double>() : 1;
    return pixels;
}

/// With 8 bits to a component. TIFF asks for 16, but some programs fill only the lower 8.
std::vector<Colour> palette_of(TIFF* file, size_t bits) {
    uint16_t* red = nullptr;
    uint16_t* green = nullptr;
    uint16_t* blue = nullptr;
    if (TIFFGetField(file, TIFFTAG_COLORMAP, &red, &green, &blue) != 1) fail("its palette is missing");
    std::vector<Colour> palette(size_t{1} << bits);
    for (size_t i = 0; i < palette.size(); ++i) palette[i] = {red[i], green[i], blue[i]};
    if (std::ranges::any_of(palette, [](const Colour& colour) { return brightness_of(colour) > 255; })) {
        for (Colour& colour : palette) {
            for (uint16_t& component : colour) component /= 256;
        }
    }
    return palette;
}

}  // namespace

/// A page is stored in blocks: tiles, or strips as wide as itself.
struct TiffReader::Layout {
    uint32_t width = 0;
    uint32_t height = 0;
    size_t bits = 0;
    NumberType type;
    bool tiled = false;
    uint32_t block_width = 0;
    uint32_t block_height = 0;

    size_t block_row_bytes() const { return (block_width * bits + 7) / 8; }
};

bool is_tiff(const Path& path) {
    using namespace std::string_view_literals;
    std::string start(4, ' ');
    if (std::error_code error; std::filesystem::is_regular_file(path, error)) std::ifstream{path}.read(start.data(), 4);
    return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

TiffReader::TiffReader(const Path& path)
    : tiff_{open_quietly(path, error_), TIFFClose}, file_bytes_{File::open_for_reading(path).size()}, path_{path} {
    if (const char* text = nullptr; TIFFGetField(tiff_.get(), TIFFTAG_IMAGEDESCRIPTION, &text) == 1) {
        description_ = valid_utf8(text);
    }
    list_pages();
}

TiffReader::~TiffReader() = default;

void TiffReader::list_pages() {
    TIFF* file = tiff_.get();
    bool broken = false;
    while (!broken) {
        if ((field<uint32_t>(file, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0) {
            offsets_.push_back(TIFFCurrentDirOffset(file));
        }
        if (TIFFLastDirectory(file) != 0) break;
        broken = TIFFReadDirectory(file) == 0;
    }
    page_count_ = offsets_.size() + (broken ? 1 : 0);
    if (page_count_ == 0) fail("it holds only thumbnails");
    size_t announced = announced_pages(description_);
    if (const double pixels = page_count_ == 1 ? truncated_pixels(description_) : 0; pixels > 0) {
        const Layout first = layout();
        announced = static_cast<size_t>(std::min(pixels / first.width / first.height, double{max_frames_per_series}));
    }
    if (announced <= page_count_) return;
    if (!broken) {
        only_first_described_ = page_count_ == 1 && holds_second_image();
        if (!only_first_described_) fail("it holds only {} of its {} images", page_count_, announced);
    }
    if (announced < file_bytes_) page_count_ = announced;
}

/// Whether the first page is one uncompressed stretch, with room for another after it.
bool TiffReader::holds_second_image() {
    TIFF* file = tiff_.get();
    if (TIFFSetSubDirectory(file, offsets_.front()) == 0) return false;
    const Layout page = layout();
    if (page.tiled || page.bits != 8 * page.type.bytes ||
        field<uint16_t>(file, TIFFTAG_COMPRESSION) != COMPRESSION_NONE) {
        return false;
    }
    const uint64_t first = TIFFGetStrileOffset(file, 0);
    for (uint32_t strip = 1; strip < TIFFNumberOfStrips(file); ++strip) {
        const uint64_t before = uint64_t{strip} * page.block_height * page.block_row_bytes();
        if (TIFFGetStrileOffset(file, strip) != first + before) return false;
    }
    return first < file_bytes_ && (file_bytes_ - first) / 2 >= page.height * page.block_row_bytes();
}

NumberArray TiffReader::read_undescribed(size_t page) {
    TIFF* file = tiff_.get();
    const Layout first = layout();
    const size_t bytes = first.height * first.block_row_bytes();
    const Bytes stored = File::open_for_reading(path_).read_at(TIFFGetStrileOffset(file, 0) + page * bytes, bytes);
    return NumberArray::copy_of(stored, first.width, first.height, first.type,
                                TIFFIsBigEndian(file) != 0 ? std::endian::big : std::endian::little);
}

TiffReader::Layout TiffReader::layout() const {
    TIFF* file = tiff_.get();
    if (const auto samples = field<uint16_t>(file, TIFFTAG_SAMPLESPERPIXEL); samples != 1) {
        fail("it has {} values a pixel, as an RGB image does; save it in greyscale", samples);
    }
    if (field<uint32_t>(file, TIFFTAG_IMAGEDEPTH) > 1) fail("its array has 3 dimensions, but an image has 2");
    Layout page{field<uint32_t>(file, TIFFTAG_IMAGEWIDTH), field<uint32_t>(file, TIFFTAG_IMAGELENGTH),
                field<uint16_t>(file, TIFFTAG_BITSPERSAMPLE)};
    check_image_size(page.width, page.height);
    page.type = tiff_type(field<uint16_t>(file, TIFFTAG_SAMPLEFORMAT), page.bits);
    page.tiled = TIFFIsTiled(file) != 0;
    page.block_width = page.tiled ? field<uint32_t>(file, TIFFTAG_TILEWIDTH) : page.width;
    page.block_height = page.tiled ? field<uint32_t>(file, TIFFTAG_TILELENGTH)
                                   : std::min(field<uint32_t>(file, TIFFTAG_ROWSPERSTRIP), page.height);
    with_context("its tiles or strips", [&] { check_image_size(page.block_width, page.block_height); });
    return page;
}

void TiffReader::check_stored_size(const Layout& layout) const {
    TIFF* file = tiff_.get();
    const bool compressed = field<uint16_t>(file, TIFFTAG_COMPRESSION) != COMPRESSION_NONE;
    uint64_t needed = compressed ? 0 : uint64_t{layout.width} * layout.height * layout.bits / 8;
    const uint32_t blocks = layout.tiled ? TIFFNumberOfTiles(file) : TIFFNumberOfStrips(file);
    for (uint32_t block = 0; block < blocks; ++block) {
        const uint64_t offset = TIFFGetStrileOffset(file, block);
        const uint64_t bytes = TIFFGetStrileByteCount(file, block);
        if (offset == 0 || bytes == 0) fail("the file is cut off or damaged: part of its pixels was never written");
        needed = std::max({needed, offset, bytes, offset + bytes});
    }
    if (needed > file_bytes_) fail("the file is cut off: it has {} bytes, but its pixels need {}", file_bytes_, needed);
}

NumberArray TiffReader::read(size_t page) {
    if (only_first_described_) return read_undescribed(page);
    if (page >= offsets_.size())
        fail("the TIFF is cut off or damaged before page {}, and all later pages are lost too", offsets_.size() + 1);
    TIFF* file = tiff_.get();
    error_.clear();
    if (TIFFSetSubDirectory(file, offsets_[page]) == 0) fail("the TIFF is damaged: {}", error_);
    const Layout stored = layout();
    check_stored_size(stored);

    // Compressed pixels may claim any size, so memory is touched only as they turn out to be there.
    const size_t row_bytes = stored.block_row_bytes();
    const auto block = std::make_unique_for_overwrite<uint8_t[]>(row_bytes * stored.block_height);
    const auto decode = stored.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    NumberArray array{stored.width, stored.height, stored.type};
    const size_t bytes = stored.type.bytes;
    uint32_t index = 0;
    error_.clear();
    for (size_t top = 0; top < stored.height; top += stored.block_height) {
        const size_t rows = std::min<size_t>(stored.block_height, stored.height - top);
        const auto wanted = static_cast<tmsize_t>(row_bytes * (stored.tiled ? stored.block_height : rows));
        for (size_t left = 0; left < stored.width; left += stored.block_width) {
            if (decode(file, index++, block.get(), wanted) != wanted || !error_.empty()) {
                fail("its pixels cannot be decoded: {}", error_.empty() ? "there are too few" : error_);
            }
            array.values.resize((top + rows) * stored.width * bytes);
            const size_t columns = std::min<size_t>(stored.block_width, stored.width - left);
            for (size_t y = 0; y < rows; ++y) {
                copy_row(&block[y * row_bytes], stored.bits, columns, bytes,
                         &array.values[((top + y) * stored.width + left) * bytes]);
            }
        }
    }
    return array;
}

NumberArray TiffReader::read_as_drawn(size_t page) {
    NumberArray stored = read(page);
    TIFF* file = tiff_.get();
    uint16_t shown_as = PHOTOMETRIC_MINISBLACK;
    TIFFGetField(file, TIFFTAG_PHOTOMETRIC, &shown_as);
    if (stored.type.kind != Kind::unsigned_integer || stored.type.bytes > 2) return stored;
    const size_t bits = field<uint16_t>(file, TIFFTAG_BITSPERSAMPLE);

    // ImageJ and tifffile store the numbers that their user worked with, and these tags only to display them.
    const bool by_imagej = description_.starts_with("ImageJ=");
    const char* software = "";
    TIFFGetField(file, TIFFTAG_SOFTWARE, &software);
    const bool by_tifffile = std::string_view{software}.starts_with("tifffile");
    if (shown_as == PHOTOMETRIC_PALETTE) {
        const std::vector<Colour> palette = palette_of(file, bits);
        if (!by_imagej || std::ranges::all_of(palette, is_grey)) return apply_palette(std::move(stored), palette);
    } else if (shown_as == PHOTOMETRIC_MINISWHITE && !by_imagej && !by_tifffile) {
        return apply_white_is_zero(std::move(stored), (1U << bits) - 1);
    }
    return stored;
}

}  // namespace beambroker
