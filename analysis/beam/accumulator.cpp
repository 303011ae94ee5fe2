#include "analysis/beam/accumulator.hpp"

#include "analysis/beam/standing_out.hpp"
#include "core/error.hpp"

namespace beambroker::beam {
namespace {

template <class Bits>
void add_rows(const Image image, size_t first, size_t end, PixelSums* sums) {
    for (size_t y = first; y < end; ++y) {
        PixelSums* row = sums + y * image.width;
        for (size_t x = 0; x < image.width; ++x) {
            row[x] += contribution<Bits>(image, static_cast<int>(x), static_cast<int>(y));
        }
    }
}

}  // namespace

void Accumulator::check_size(const Image& image) const {
    if (image.width == width_ && image.height == height_) return;
    fail("a frame of {} x {} pixels cannot be added to sums of {} x {}", image.width, image.height, width_, height_);
}

std::shared_lock<std::shared_mutex> Accumulator::hold_off_snapshots() {
    const std::lock_guard turn{turnstile_};
    return std::shared_lock{adding_};
}

void Accumulator::add(const Image& image) {
    check_size(image);
    const auto adding = hold_off_snapshots();
    {
        const std::lock_guard lock{allocating_};
        if (host_.empty()) host_.resize(size_t{width_} * height_);
    }
    for (size_t band = 0; band < bands_.size(); ++band) {
        const std::lock_guard lock{bands_.at(band)};
        with_pixel_bits(image.type, [&]<class Bits>(Bits) {
            add_rows<Bits>(image, band * height_ / bands_.size(), (band + 1) * height_ / bands_.size(), host_.data());
        });
    }
    ++host_frames_;
}

Sums Accumulator::snapshot() const {
    const std::lock_guard turn{turnstile_};
    const std::lock_guard lock{adding_};
    Sums sums{width_, height_, host_frames_, host_};
    for (const auto& device : devices_) {
        if (!device || device->frames == 0) continue;
        std::vector<PixelSums> fetched = device->fetch();
        if (!fetched.empty()) sums.merge({width_, height_, device->frames, std::move(fetched)});
    }
    return sums;
}

StageInputPtr Accumulator::decode(ByteSpan bytes) {
    const auto [width, height] = value_of_bytes<std::array<uint32_t, 2>>(bytes);
    return std::make_shared<Accumulator>(width, height);
}

Bytes Accumulator::sums() const {
    const Sums now = snapshot();
    const ByteSpan pixels = bytes_of(now.pixels);
    Bytes bytes(sizeof now.frames + pixels.size());
    std::ranges::copy(pixels, std::ranges::copy(bytes_of_value(now.frames), bytes.begin()).out);
    return bytes;
}

Sums Accumulator::read_sums(ByteSpan bytes) const {
    const ByteSpan pixels = bytes.subspan(sizeof(uint64_t));
    Sums read{width_, height_, value_of_bytes<uint64_t>(bytes),
              std::vector<PixelSums>(pixels.size() / sizeof(PixelSums))};
    std::ranges::copy(pixels, writable_bytes_of(read.pixels).begin());
    return read;
}

void Sums::merge(Sums other) {
    if (frames == 0 && (other.frames > 0 || width == 0)) {
        *this = std::move(other);
        return;
    }
    if (other.frames == 0) return;
    if (other.width != width || other.height != height || other.pixels.size() != pixels.size()) {
        fail("sums of {} x {} pixels cannot be merged with sums of {} x {}", other.width, other.height, width, height);
    }
    frames += other.frames;
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] += other.pixels[i];
}

}  // namespace beambroker::beam
