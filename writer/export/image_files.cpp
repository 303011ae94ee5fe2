#include "writer/export/image_files.hpp"

#include <fcntl.h>
#include <png.h>
#include <sys/mman.h>
#include <tiffio.h>
#include <unistd.h>

#include "core/error.hpp"

namespace beambroker {

namespace {

/// It closes the descriptor. False if that is none, or could not be written.
bool write_tiff(int descriptor, ByteSpan pixels, uint32_t width, uint32_t height, PixelType type) {
    const std::unique_ptr<TIFF, void (*)(TIFF*)> file{
        descriptor < 0 ? nullptr : TIFFFdOpen(descriptor, "image.tiff", "w"), TIFFClose};
    if (!file) {
        if (descriptor >= 0) ::close(descriptor);
        return false;
    }
    const int format = is_float(type) ? SAMPLEFORMAT_IEEEFP : is_signed(type) ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
    TIFFSetField(file.get(), TIFFTAG_IMAGEWIDTH, width);
    TIFFSetField(file.get(), TIFFTAG_IMAGELENGTH, height);
    TIFFSetField(file.get(), TIFFTAG_ROWSPERSTRIP, height);
    TIFFSetField(file.get(), TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * bytes_per_pixel(type)));
    TIFFSetField(file.get(), TIFFTAG_SAMPLEFORMAT, format);
    TIFFSetField(file.get(), TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(file.get(), TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(file.get(), TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    const auto size = static_cast<tmsize_t>(pixels.size());
    return TIFFWriteRawStrip(file.get(), 0, const_cast<uint8_t*>(pixels.data()), size) == size &&
           TIFFFlush(file.get()) == 1;
}

}  // namespace

std::string tiff_file(ByteSpan pixels, uint32_t width, uint32_t height, PixelType type) {
    const int memory = memfd_create("image.tiff", MFD_CLOEXEC);
    const auto close_it = [](const int* descriptor) { ::close(*descriptor); };
    const std::unique_ptr<const int, decltype(close_it)> closing{&memory, close_it};
    const bool written = write_tiff(fcntl(memory, F_DUPFD_CLOEXEC, 0), pixels, width, height, type);
    std::string bytes(written ? static_cast<size_t>(std::max<off_t>(lseek(memory, 0, SEEK_END), 0)) : 0, '\0');
    if (bytes.empty() || pread(memory, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
        fail("the TIFF file could not be made");
    }
    return bytes;
}

void save_tiff(const Path& path, ByteSpan pixels, uint32_t width, uint32_t height, PixelType type) {
    const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (write_tiff(descriptor, pixels, width, height, type)) return;
    const std::string cause = std::generic_category().message(errno);
    if (descriptor >= 0) try_remove(path);
    fail("{} could not be written: {}", path.string(), cause);
}

std::string png_file(ByteSpan shades, uint32_t width, uint32_t height, const Colours& palette) {
    png_image image{.version = PNG_IMAGE_VERSION,
                    .width = width,
                    .height = height,
                    .format = PNG_FORMAT_RGB_COLORMAP,
                    .flags = PNG_IMAGE_FLAG_FAST,
                    .colormap_entries = std::tuple_size_v<Colours>};
    png_alloc_size_t size = 2 * (shades.size() + height) + 10'000;
    std::string bytes(size, '\0');
    if (png_image_write_to_memory(&image, bytes.data(), &size, 0, shades.data(), 0, palette.data()) == 0) {
        fail("the PNG file could not be made: {}", static_cast<const char*>(image.message));
    }
    bytes.resize(size);
    return bytes;
}

}  // namespace beambroker
