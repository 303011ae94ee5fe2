#include "tests/fuzz/targets.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "core/error.hpp"

namespace beambroker::fuzz {

std::string Target::refusal_of(ByteSpan input) const {
    if (input.empty()) return "it chooses no parser";
    try {
        parsers[input.front() % parsers.size()].read(input.subspan(1));
        return {};
    } catch (const Error& error) {
        return error.what();
    } catch (const CorruptChunk& error) {
        return error.what();
    }
}

Inputs Target::seeds() const {
    Inputs all;
    for (size_t index = 0; index < parsers.size(); ++index) {
        for (const Bytes& seed : parsers[index].seeds()) append(all.emplace_back(1, static_cast<uint8_t>(index)), seed);
    }
    return all;
}

const std::vector<Target>& targets() {
    static const std::vector<Target> all{stream_target(), adzmq_target(),     chunk_target(),  records_target(),
                                         cbf_target(),    tiff_target(),      arrays_target(), settings_target(),
                                         text_target(),   detectors_target(), mtz_target()};
    return all;
}

void require(bool holds, const char* what) {
    if (!holds) throw std::logic_error{fmt::format("it is not true that {}", what)};
}

void check_header(const SeriesHeader& header) {
    require(header.pixel_count() <= max_image_pixels, "the image size is within the limit");
    require(!header.channels.empty() && header.channels.size() <= max_channels, "the channels are within the limit");
    for (const Channel& channel : header.channels) {
        require(!channel.mask || channel.mask->size() == header.pixel_count(), "a mask fits the images");
        require(!channel.flatfield || channel.flatfield->size() == header.pixel_count(), "a flat fits the images");
    }
    if (!header.warnings.empty()) fail("warning: {}", header.warnings.front());
}

Inputs texts(const std::vector<std::string>& all) {
    Inputs inputs;
    for (const std::string& text : all) inputs.emplace_back(text.begin(), text.end());
    return inputs;
}

Bytes some_pixels(size_t count, size_t element_bytes) {
    Bytes pixels(count * element_bytes);
    for (size_t i = 0; i < count; ++i) pixels[i * element_bytes] = static_cast<uint8_t>(i * i % 7);
    return pixels;
}

MemoryFile::MemoryFile(ByteSpan contents) : descriptor_{::memfd_create("input", MFD_CLOEXEC)} {
    require(descriptor_ >= 0, "a file can be made in memory");
    require(contents.empty() || ::write(descriptor_, contents.data(), contents.size()) == std::ssize(contents),
            "a file in memory can be written");
}

MemoryFile::~MemoryFile() {
    ::close(descriptor_);
}

}  // namespace beambroker::fuzz
