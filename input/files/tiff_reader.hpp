#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/file.hpp"
#include "core/non_copyable.hpp"
#include "input/number_array.hpp"

struct tiff;  // NOLINT(readability-identifier-naming): libtiff's

namespace beambroker {

/// Whether the file begins as a TIFF or BigTIFF does.
bool is_tiff(const Path& path);

/// The greyscale pages of a TIFF, without its thumbnails. Values and rows are as stored, whatever the tags say about
/// how to display them.
class TiffReader : NonCopyable {
public:
    explicit TiffReader(const Path& path);
    ~TiffReader();

    /// At least 1. Where the chain of pages is broken, the page at the break counts, and cannot be read.
    size_t page_count() const { return page_count_; }
    NumberArray read(size_t page);
    /// As `read`, but for a page that may have been drawn: its palette or its white-is-zero counts.
    NumberArray read_as_drawn(size_t page);
    /// The first page's ImageDescription.
    const std::string& description() const { return description_; }

private:
    struct Layout;

    void list_pages();
    bool holds_second_image();
    NumberArray read_undescribed(size_t page);
    Layout layout() const;
    void check_stored_size(const Layout& layout) const;

    std::string error_;  ///< the first that libtiff has reported since it was cleared
    std::unique_ptr<tiff, void (*)(tiff*)> tiff_;
    uint64_t file_bytes_;
    std::vector<uint64_t> offsets_;  ///< of the pages that can be reached
    size_t page_count_ = 0;
    std::string description_;
    Path path_;
    bool only_first_described_ = false;  ///< the pixels of the other pages follow the first's
};

}  // namespace beambroker
