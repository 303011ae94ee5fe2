#pragma once

#include "analysis/tomography/results.hpp"
#include "core/file.hpp"
#include "core/non_copyable.hpp"

namespace beambroker::tomography {

/// An HDF5 file whose volume lies in one piece, so that threads and ranks can write their slices into it at once. It
/// has its name only when it is whole.
class VolumeFile : NonCopyable {
public:
    struct Layout {
        uint64_t offset = 0;  ///< of the first slice
        uint32_t slices = 0;
        uint32_t size = 0;

        size_t slice_bytes() const { return sizeof(float) * size * size; }
    };

    /// Throws if the name is taken, or if there is no room.
    static Layout create(const Path& path, uint32_t slices, uint32_t size);
    /// Once all slices are written. `first_row` is the detector row of the first.
    static void finish(const Path& path, const Report& report, uint32_t first_row, const Geometry& geometry,
                       const std::string& settings_json);
    static void discard(const Path& path);

    VolumeFile(const Path& path, const Layout& layout);
    ~VolumeFile();

    void write(uint32_t index, std::span<const float> slice) const;
    void sync() const { file_.sync(); }

private:
    File file_;
    Layout layout_;
    std::span<uint8_t> mapped_;  // empty unless the file is in memory
};

}  // namespace beambroker::tomography
