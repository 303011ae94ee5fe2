#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/files/edf.hpp"
#include "input/files/formats.hpp"
#include "input/files/unit_scale.hpp"
#include "input/unpack.hpp"

namespace beambroker {
namespace {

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

std::unique_ptr<FrameSource> open_edf(const Path& path, PixelType convert_to) {
    return std::make_unique<EdfFile>(path, convert_to);
}

uint64_t count_edf_images(const Path& path) {
    return EdfBlocks{path}.count();
}

}  // namespace beambroker
