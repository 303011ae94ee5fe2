#include "core/error.hpp"
#include "input/files/cbf_header.hpp"
#include "input/files/formats.hpp"
#include "input/files/tiff_reader.hpp"

namespace beambroker {
namespace {

class TiffFile final : public FrameSource {
public:
    TiffFile(const Path& path, PixelType convert_to) : file_{path}, convert_to_{convert_to} {
        load_first_readable();
        converts_ = !page_.type.as_pixels();
        header_ = plain_header(file_.page_count(), page_.width, page_.height, pixel_type());
        read_pilatus_header(file_.description(), header_);
        const bool from_pilatus = header_.geometry.pixel_x_m > 0;
        if (from_pilatus && is_signed(pixel_type())) header_.limits.no_data = -1;
    }

    const SeriesHeader& header() const override { return header_; }
    bool converts() const override { return converts_; }
    bool has_doubles() const override { return page_.type.is_double(); }

    Frame read(uint64_t id) override {
        if (id != page_index_) load(id);
        return {.images = {encode_image(page_, convert_to_)}};
    }

private:
    PixelType pixel_type() const { return page_.type.as_pixels().value_or(convert_to_); }

    void load(size_t index) {
        page_ = file_.read(index);
        page_index_ = index;
    }

    void load_first_readable() {
        std::string first_error;
        for (size_t index = 0; index < file_.page_count(); ++index) {
            try {
                return load(index);
            } catch (const Error& error) {
                if (index == 0) first_error = error.what();
            }
        }
        throw Error{first_error};
    }

    TiffReader file_;
    PixelType convert_to_;
    bool converts_ = false;
    NumberArray page_;
    size_t page_index_ = 0;
    SeriesHeader header_;
};

}  // namespace

std::unique_ptr<FrameSource> open_tiff(const Path& path, PixelType convert_to) {
    return std::make_unique<TiffFile>(path, convert_to);
}

}  // namespace beambroker
