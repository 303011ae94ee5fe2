#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/files/formats.hpp"
#include "input/files/nexus_fields.hpp"
#include "input/unpack.hpp"

namespace beambroker {
namespace {

/// The "Key = value ;" entries between a pair of braces. Keys may be in any case.
class EdfHeader {
public:
    EdfHeader() = default;

    /// Takes the header from the start of `rest`.
    explicit EdfHeader(ByteSpan& rest) {
        const std::string_view text = text_of(rest);
        const size_t start = text.find('{') + 1;
        size_t end = start;
        for (;; ++end) {
            end = text.find('}', end);
            if (end == std::string_view::npos) fail("its EDF header has no end: the file is cut off, or is not EDF");
            const size_t next = text.find_first_not_of(" \t\r", end + 1);
            if (next != std::string_view::npos && text[next] == '\n') break;
        }
        rest = rest.subspan(text.find('\n', end) + 1);

        std::string entries{text.substr(start, end - start)};
        std::ranges::replace(entries, ';', '\n');
        for (const std::string_view entry : split_lines(entries)) {
            const size_t equals = entry.find('=');
            if (equals == std::string_view::npos) continue;
            fields_[lower_case(trim(entry.substr(0, equals)))] = trim(entry.substr(equals + 1));
        }
    }

    /// Version 2 may begin with a header that has no image, but values for all the others.
    bool is_general() const { return has("EDF_DataFormatVersion") && (!has("Dim_1") || stated_bytes() == 0U); }

    void inherit(const EdfHeader& general) {
        for (const auto& [key, value] : general.fields_) {
            if (!key.starts_with("edf_") && key != "size") fields_.emplace(key, value);
        }
    }

    bool has(std::string_view key) const { return fields_.contains(lower_case(key)); }

    const std::string& text(std::string_view key) const {
        if (!has(key)) fail("its EDF header has no {}", key);
        return fields_.at(lower_case(key));
    }

    uint64_t count(std::string_view key) const {
        const auto number = parse_number(text(key));
        if (!number || *number < 0 || *number > 1e15 || *number != std::floor(*number)) {
            fail("{}: \"{}\" is not a count", key, printable(text(key)));
        }
        return static_cast<uint64_t>(*number);
    }

    NumberType type() const {
        using enum NumberType::Kind;
        struct Named {
            std::string_view names;
            NumberType type;
        };
        constexpr std::array<Named, 10> types{{
            {" unsignedbyte unsigned8 unsignedchar ", {unsigned_integer, 1}},
            {" signedbyte signed8 signedchar ", {signed_integer, 1}},
            {" unsignedshort unsigned16 unsignedshortinteger ", {unsigned_integer, 2}},
            {" signedshort signed16 ", {signed_integer, 2}},
            {" unsignedinteger unsigned32 unsignedlong ", {unsigned_integer, 4}},
            {" signedinteger signed32 signedlong ", {signed_integer, 4}},
            {" unsigned64 ", {unsigned_integer, 8}},
            {" signed64 ", {signed_integer, 8}},
            {" floatvalue float floatieee32 float32 ", {floating, 4}},
            {" doublevalue double doubleieee64 floatieee64 ", {floating, 8}},
        }};
        const std::string& name = text("DataType");
        for (const auto& [names, named] : types) {
            if (names.find(' ' + lower_case(name) + ' ') != std::string_view::npos) return named;
        }
        fail("DataType: \"{}\" is not supported", printable(name));
    }

    /// Of what follows the header.
    std::optional<uint64_t> stated_bytes() const {
        for (const char* key : {"Size", "EDF_BinarySize"}) {
            if (has(key)) return count(key);
        }
        return std::nullopt;
    }

    /// Throws unless it describes an image that can be read.
    uint64_t image_bytes() const {
        if (has("Compression") && !lower_case(text("Compression")).starts_with("no")) {
            fail("Compression: \"{}\" is not supported; the whole file may be gzipped", printable(text("Compression")));
        }
        if (has("EDF_BinaryFileName")) fail("its pixels are in another file, which is not supported");
        if (has("Dim_3") && count("Dim_3") != 1) fail("its array has 3 dimensions, but an image has 2");
        const uint64_t width = count("Dim_1");
        const uint64_t height = count("Dim_2");
        const size_t bytes = type().bytes;
        check_image_size(width, height);
        return width * height * bytes;
    }

    NumberArray image_from(ByteSpan stored) const {
        const std::endian order = type().bytes == 1 ? std::endian::little : byte_order();
        return NumberArray::copy_of(stored, count("Dim_1"), count("Dim_2"), type(), order);
    }

private:
    std::endian byte_order() const {
        const std::string& name = text("ByteOrder");
        if (lower_case(name) == "lowbytefirst") return std::endian::little;
        if (lower_case(name) == "highbytefirst") return std::endian::big;
        fail("ByteOrder: \"{}\" is neither LowByteFirst nor HighByteFirst", printable(name));
    }

    std::map<std::string, std::string> fields_;
};

/// The images of a file, each of which is a header and its pixels. Only a packed file is held in memory.
class EdfBlocks {
public:
    explicit EdfBlocks(const Path& path) : file_{File::open_for_reading(path)}, size_{file_.size()} {
        if (size_ == 0) fail("the file is empty");
        if (is_packed(file_.read_at(0, 3))) {
            unpacked_ = unpack(file_.read_to_end());
            size_ = unpacked_->size();
        }
        if (!is_edf(bytes_at(0, 16))) fail("it does not begin with an EDF header");
        for (uint64_t at = 0; at < size_ && is_edf(bytes_at(at, 16));) {
            try {
                at = add_block(at);
            } catch (const Error& error) {
                error_ = error.what();
                break;
            }
        }
        if (blocks_.empty()) fail("{}", error_.empty() ? "it has no image" : error_);
    }

    uint64_t count() const { return blocks_.size() + (error_.empty() ? 0 : 1); }

    EdfHeader header(uint64_t index) const {
        if (index >= blocks_.size()) fail("{}; all later images are lost too", error_);
        return header_at(blocks_[index].header_at).first;
    }

    NumberArray image(uint64_t index, const EdfHeader& header) const {
        return header.image_from(bytes_at(blocks_.at(index).pixels_at, header.image_bytes()));
    }

private:
    struct Block {
        uint64_t header_at;
        uint64_t pixels_at;
    };

    Bytes bytes_at(uint64_t offset, uint64_t wanted) const {
        const size_t size = std::min(wanted, size_ - offset);
        if (!unpacked_) return file_.read_at(offset, size);
        const ByteSpan part = ByteSpan{*unpacked_}.subspan(offset, size);
        return {part.begin(), part.end()};
    }

    /// With the offset at which it ends.
    std::pair<EdfHeader, uint64_t> header_at(uint64_t offset) const {
        constexpr uint64_t longest = 1 << 20;
        for (uint64_t size = 4096;; size *= 4) {
            const Bytes start = bytes_at(offset, size);
            try {
                ByteSpan rest{start};
                EdfHeader header{rest};
                header.inherit(general_);
                return {std::move(header), offset + start.size() - rest.size()};
            } catch (const Error&) {
                if (start.size() < size || size >= longest) throw;
            }
        }
    }

    /// Returns where the next begins.
    uint64_t add_block(uint64_t offset) {
        auto [header, end] = header_at(offset);
        if (offset == 0 && header.is_general()) {
            general_ = std::move(header);
            return end;
        }
        const uint64_t bytes = header.image_bytes();
        const uint64_t stored = header.stated_bytes().value_or(bytes);
        if (stored < bytes) fail("it has {} bytes of pixels, but Dim_1, Dim_2 and DataType give {}", stored, bytes);
        blocks_.push_back({offset, end});
        return end + stored;
    }

    File file_;
    uint64_t size_;
    std::optional<Bytes> unpacked_;
    EdfHeader general_;
    std::vector<Block> blocks_;
    std::string error_;  // why the image after them cannot be read
};

/// A value is in metres, seconds or pixels, unless a unit follows it.
std::optional<double> edf_quantity(const EdfHeader& header, std::string_view key) {
    if (!header.has(key)) return std::nullopt;
    const std::string_view text = header.text(key);
    const size_t end = std::min(text.find_first_of(" _"), text.size());
    const std::optional<double> value = parse_number(text.substr(0, end));
    if (!value || end == text.size()) return value;
    return *value * with_context(std::string{key}, [&] { return scale_of(std::string{trim(text.substr(end + 1))}); });
}

/// From the keys that small-angle beamlines write.
Geometry edf_geometry(const EdfHeader& header) {
    const auto length_m = [&](std::string_view key, double greatest_m) {
        const double value = edf_quantity(header, key).value_or(0);
        if (value < 0 || value > greatest_m) fail("{} is {}, which cannot be in metres", key, value);
        return value;
    };
    for (const char* key : {"DetectorRotation_1", "DetectorRotation_2", "DetectorRotation_3"}) {
        if (edf_quantity(header, key).value_or(0) != 0) fail("{} is not 0", key);
    }
    if (header.has("ProjectionType") && lower_case(header.text("ProjectionType")) != "saxs") {
        fail("its ProjectionType is {}, not that of a flat detector", printable(header.text("ProjectionType")));
    }
    Geometry geometry;
    geometry.wavelength_A = length_m("WaveLength", 1e-6) / 1e-10;
    geometry.pixel_x_m = length_m("PSize_1", 0.01);
    geometry.pixel_y_m = length_m("PSize_2", 0.01);
    const auto x = edf_quantity(header, "Center_1");
    const auto y = edf_quantity(header, "Center_2");
    // The centre counts from the corner of the whole detector, of which the image may be a part.
    const PixelPosition center = x && y ? PixelPosition{*x - edf_quantity(header, "Offset_1").value_or(0),
                                                        *y - edf_quantity(header, "Offset_2").value_or(0)}
                                        : PixelPosition{};
    geometry.place(center, length_m("SampleDistance", 50));
    return geometry;
}

/// The value of pixels that have no data. 0 means that there is none.
double edf_dummy(const EdfHeader& header, const char* key = "Dummy") {
    return header.has(key) ? parse_number(header.text(key)).value_or(0) : 0;
}

/// Floats have no other way to say that a pixel has no data. Whole numbers are left to become integers.
void turn_dummies_into_nan(const EdfHeader& header, NumberArray& image) {
    const double dummy = edf_dummy(header);
    if (dummy == 0 || image.type.kind != NumberType::Kind::floating) return;
    const double tolerance = std::max(edf_dummy(header, "DDummy"), 1e-6 * std::abs(dummy));
    std::vector<float> values = image.floats();
    if (std::ranges::all_of(values, [](float value) { return value == std::floor(value); })) return;
    std::ranges::replace_if(values, [&](float value) { return std::abs(value - dummy) <= tolerance; }, std::nanf(""));
    image.type.bytes = sizeof(float);
    image.values.clear();
    append(image.values, bytes_of(values));
}

class EdfFile final : public FrameSource {
public:
    EdfFile(const Path& path, PixelType convert_to) : blocks_{path}, convert_to_{convert_to} {
        const EdfHeader first = blocks_.header(0);
        type_ = first.type();
        header_ = plain_header(blocks_.count(), static_cast<uint32_t>(first.count("Dim_1")),
                               static_cast<uint32_t>(first.count("Dim_2")), type_.as_pixels().value_or(convert_to));
        if (const double dummy = edf_dummy(first);
            dummy != 0 && dummy == std::floor(dummy) && std::abs(dummy) < 0x1p32) {
            header_.limits = {.no_data = static_cast<int64_t>(dummy)};
        }
        try {
            header_.geometry = edf_geometry(first);
            has_geometry_ = true;
            header_.count_time_s = edf_quantity(first, "ExposureTime");
        } catch (const Error& error) {
            header_.warnings.push_back(fmt::format("the rest of its EDF header is ignored: {}", error.what()));
        }
    }

    const SeriesHeader& header() const override { return header_; }
    bool converts() const override { return !type_.as_pixels(); }
    bool has_doubles() const override { return type_.is_double(); }

    Frame read(uint64_t id) override {
        const EdfHeader own = blocks_.header(id);
        if (has_geometry_) require_same_geometry(header_.geometry, edf_geometry(own));
        NumberArray image = blocks_.image(id, own);
        if (is_float(convert_to_)) turn_dummies_into_nan(own, image);
        return {.images = {encode_image(image, convert_to_)}};
    }

private:
    EdfBlocks blocks_;
    PixelType convert_to_;
    NumberType type_;
    bool has_geometry_ = false;
    SeriesHeader header_;
};

}  // namespace

bool is_edf(ByteSpan file) {
    const std::string_view start = text_of(file).substr(0, 16);
    const size_t first = start.find_first_not_of(" \t\r\n");
    return first != std::string_view::npos && start[first] == '{';
}

NumberArray read_edf(ByteSpan file) {
    EdfHeader header{file};
    if (header.is_general() && is_edf(file)) header = EdfHeader{file};
    const uint64_t bytes = header.image_bytes();
    NumberArray array = header.image_from(file);
    if (is_edf(file.subspan(bytes))) fail("it holds several images, not one");
    if (const uint64_t stored = header.stated_bytes().value_or(file.size()); stored != bytes) {
        fail("it has {} bytes of pixels, but Dim_1, Dim_2 and DataType give {}", stored, bytes);
    }
    return array;
}

std::unique_ptr<FrameSource> open_edf(const Path& path, PixelType convert_to) {
    return std::make_unique<EdfFile>(path, convert_to);
}

uint64_t count_edf_images(const Path& path) {
    return EdfBlocks{path}.count();
}

}  // namespace beambroker
