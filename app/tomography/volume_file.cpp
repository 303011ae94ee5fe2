#include "app/tomography/volume_file.hpp"

#include <cstring>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/identity.hpp"
#include "core/text.hpp"
#include "hdf5/hdf5.hpp"
#include "writer/series_paths.hpp"

namespace beambroker::tomography {
namespace {

Path draft_of(const Path& path) {
    return Path{path} += ".part";
}

Path folder_of(const Path& path) {
    return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

VolumeFile::Layout VolumeFile::create(const Path& path, uint32_t slices, uint32_t size) {
    Layout layout{0, slices, size};
    if (name_taken(path)) fail("{} is there already", path.string());
    make_directory(folder_of(path));
    const uint64_t bytes = layout.slice_bytes() * slices;
    if (const uint64_t room = std::filesystem::space(folder_of(path)).available; room < bytes)
        fail("the volume needs {}, and {} has {}", format_bytes(static_cast<double>(bytes)), folder_of(path).string(),
             format_bytes(static_cast<double>(room)));
    if (name_taken(draft_of(path)))
        fail("{} is there already; remove it, unless a reconstruction is still writing it", draft_of(path).string());
    {
        const h5::Lock lock;
        const h5::Node file = h5::create_in_memory();
        file.attribute("default", "entry");
        const h5::Node entry = file.group("entry", "NXentry");
        entry.attribute("default", "volume");
        entry.group("volume", "NXdata").attribute("signal", "data");
        File::create(draft_of(path)).write_at(0, h5::image_of(file));
    }
    h5::extend_on_disk(draft_of(path), [&](const h5::Node& file) {
        const h5::Lock lock;
        const h5::Id properties = h5::make_properties(H5P_DATASET_CREATE);
        h5::check(H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY), "lay out the volume");
        h5::check(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER), "lay out the volume");
        layout.offset = H5Dget_offset(
            file.dataset("/entry/volume/data", H5T_NATIVE_FLOAT, h5::make_space({slices, size, size}), properties));
    });
    return layout;
}

void VolumeFile::finish(const Path& path, const Report& report, uint32_t first_row, const Geometry& geometry,
                        const std::string& settings_json) {
    h5::extend_on_disk(draft_of(path), [&](const h5::Node& file) {
        const h5::Lock lock;
        const h5::Node group{{H5Gopen2(file, "/entry/volume", H5P_DEFAULT), "open the volume"}};
        h5::Node{{H5Dopen2(group, "data", H5P_DEFAULT), "open the volume"}}.attribute(
            "units", report.relative.empty() ? report.unit : "arbitrary");
        if (!report.relative.empty()) group.text("relative", report.relative);
        group.scalar("first_row", first_row);
        group.scalar("projections", report.projections);
        group.quantity("rotation_axis_px", report.axis.value().column_px, "pixel");
        group.quantity("covered_deg", report.covered_deg, "deg");
        if (geometry.pixel_x_m > 0) group.quantity("pixel_size", geometry.pixel_x_m, "m");
        const h5::Node process = file.group("/entry/reconstruction", "NXprocess");
        process.text("program", "beambroker");
        process.text("version", program_version());
        process.text("settings", settings_json);
    });
    File::open_for_update(draft_of(path)).sync();
    std::filesystem::rename(draft_of(path), path);
    sync_directory(folder_of(path));
}

void VolumeFile::discard(const Path& path) {
    try_remove(draft_of(path));
}

// A file system in memory lets only one thread write to a file at a time, but many fill its pages.
VolumeFile::VolumeFile(const Path& path, const Layout& layout)
    : file_{File::open_for_update(draft_of(path))}, layout_{layout} {
    struct statfs system{};
    if (statfs(file_.path().c_str(), &system) != 0 || system.f_type != TMPFS_MAGIC) return;
    const size_t bytes = layout.offset + layout.slices * layout.slice_bytes();
    const int descriptor = ::open(file_.path().c_str(), O_RDWR | O_CLOEXEC);
    void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    ::close(descriptor);
    if (memory != MAP_FAILED) mapped_ = {static_cast<uint8_t*>(memory), bytes};
}

VolumeFile::~VolumeFile() {
    if (!mapped_.empty()) munmap(mapped_.data(), mapped_.size());
}

void VolumeFile::write(uint32_t index, std::span<const float> slice) const {
    const uint64_t offset = layout_.offset + index * layout_.slice_bytes();
    const size_t into_page = offset % static_cast<size_t>(sysconf(_SC_PAGESIZE));
    uint8_t* const page = mapped_.empty() ? nullptr : &mapped_[offset - into_page];
    // Unlike a store, this fails if there is no room, and the write then says why.
    if (page == nullptr || madvise(page, into_page + slice.size_bytes(), MADV_POPULATE_WRITE) != 0)
        return file_.write_at(offset, bytes_of(slice));
    std::memcpy(page + into_page, slice.data(), slice.size_bytes());
    madvise(page, into_page + slice.size_bytes(), MADV_DONTNEED);
}

}  // namespace beambroker::tomography
