// Times the device decoder, with its unshuffle, beside nvCOMP's LZ4 step alone, on the benchmark's frames.
#include <algorithm>
#include <cstdio>
#include <future>

#include <nvcomp/lz4.h>

#include "app/simulator/standard_frames.hpp"
#include "gpu/bslz4.hpp"
#include "gpu/fallback.hpp"
#include "gpu/memory.hpp"

namespace beambroker {
namespace {

constexpr size_t frames = 8;

void check(nvcompStatus_t status) {
    if (status != nvcompSuccess) throw gpu::Error{"nvCOMP failed with " + std::to_string(status)};
}

/// One frame on the device, with a stream and an image of its own.
struct Case {
    Case(gpu::Fallbacks& fallbacks, const EncodedImage& encoded)
        : stream{fallbacks}, bytes{stream, encoded.chunk.view}, image{stream, encoded.format().decoded_bytes} {
        locate_blocks(encoded.chunk.view, encoded.format(), layout);
        blocks = {stream, layout.blocks};
        longest_block = std::ranges::max(layout.blocks, {}, &Block::size).size;
    }

    void queue_ours(const gpu::Stream& on, uint32_t* refused) const {
        const auto narrow = [](size_t value) { return static_cast<uint32_t>(value); };
        gpu::decode_bslz4(
            on,
            {bytes.data(), narrow(bytes.size()), blocks.data(), narrow(blocks.size()), narrow(layout.block_bytes),
             narrow(layout.blocked_bytes), narrow(layout.tail_bytes), longest_block},
            2, image.data(), refused);
    }

    gpu::Stream stream;
    gpu::DeviceArray<uint8_t> bytes;
    gpu::DeviceArray<uint8_t> image;
    ChunkLayout layout;
    gpu::DeviceArray<Block> blocks;
    uint32_t longest_block;
};

/// The blocks of all frames, as nvCOMP takes them.
class Peer {
public:
    Peer(const gpu::Stream& stream, const std::vector<std::unique_ptr<Case>>& cases) : stream_{stream} {
        std::vector<Address> in;
        std::vector<Address> out;
        std::vector<size_t> in_bytes;
        std::vector<size_t> out_bytes;
        for (const auto& each : cases) {
            for (size_t start = 0; const Block& block : each->layout.blocks) {
                in.push_back({each->bytes.data() + block.offset});
                in_bytes.push_back(block.size);
                out.push_back({each->image.data() + start});
                out_bytes.push_back(std::min(each->layout.block_bytes, each->layout.blocked_bytes - start));
                start += each->layout.block_bytes;
            }
        }
        in_ = {stream, in};
        out_ = {stream, out};
        in_bytes_ = {stream, in_bytes};
        out_bytes_ = {stream, out_bytes};
        made_bytes_ = {stream, in.size()};
        statuses_ = {stream, in.size()};
        size_t scratch_bytes = 0;
        check(nvcompBatchedLZ4DecompressGetTempSizeAsync(in.size(), default_block_bytes,
                                                         nvcompBatchedLZ4DecompressDefaultOpts, &scratch_bytes,
                                                         in.size() * default_block_bytes));
        scratch_ = {stream, scratch_bytes};
    }

    void queue(size_t first_frame, size_t count) const {
        const size_t blocks = in_.size() / frames;
        const size_t at = first_frame * blocks;
        check(nvcompBatchedLZ4DecompressAsync(reinterpret_cast<void**>(in_.data() + at), in_bytes_.data() + at,
                                              out_bytes_.data() + at, made_bytes_.data(), count * blocks,
                                              scratch_.data(), scratch_.size(),
                                              reinterpret_cast<void**>(out_.data() + at),
                                              nvcompBatchedLZ4DecompressDefaultOpts, statuses_.data(), stream_.get()));
    }

private:
    struct Address {
        void* on_device;
    };

    const gpu::Stream& stream_;
    gpu::DeviceArray<Address> in_, out_;
    gpu::DeviceArray<size_t> in_bytes_, out_bytes_, made_bytes_;
    gpu::DeviceArray<nvcompStatus_t> statuses_;
    gpu::DeviceArray<uint8_t> scratch_;
};

/// The median of seven runs, each of 25 times all frames.
template <class Queue>
double microseconds_a_frame(const Queue& queue_all) {
    constexpr int repeats = 25;
    std::vector<double> times;
    for (int run = 0; run < 7; ++run) {
        gpu::check(cudaDeviceSynchronize(), "waiting");
        const auto began = Clock::now();
        for (int i = 0; i < repeats; ++i) queue_all();
        gpu::check(cudaDeviceSynchronize(), "waiting");
        times.push_back(1e6 * seconds_since(began) / (repeats * frames));
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
}

bool compare(const char* name, double background) {
    simulator::StandardFrames source{"16M", background, frames};
    std::vector<std::future<Frame>> making(frames);
    for (size_t id = 0; id < frames; ++id) making[id] = std::async([&source, id] { return source.read(id); });
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    std::vector<std::unique_ptr<Case>> cases;
    cases.reserve(frames);
    EncodedImage last;
    for (auto& frame : making) cases.push_back(std::make_unique<Case>(fallbacks, last = frame.get().images.front()));

    const gpu::Stream stream{fallbacks};
    const Peer peer{stream, cases};
    const gpu::PinnedArray<uint32_t> refused{1};
    *refused.data() = 0;
    const double theirs_alone = microseconds_a_frame([&] {
        for (size_t i = 0; i < frames; ++i) peer.queue(i, 1);
    });
    const double theirs_together = microseconds_a_frame([&] { peer.queue(0, frames); });
    const double ours_alone = microseconds_a_frame([&] {
        for (const auto& each : cases) each->queue_ours(stream, refused.data());
    });
    const double ours_together = microseconds_a_frame([&] {
        for (const auto& each : cases) each->queue_ours(each->stream, refused.data());
    });

    Bytes pixels(cases.back()->image.size());
    stream.copy(pixels.data(), cases.back()->image.data(), pixels.size());
    stream.wait();
    const bool right = *refused.data() == 0 && pixels == decode_chunk(last.chunk.view, last.format());
    std::printf("%-8s 1 frame: %5.1f us, nvCOMP %5.1f (%.2fx); 8 at once: %5.1f us, nvCOMP %5.1f (%.2fx)%s\n", name,
                ours_alone, theirs_alone, theirs_alone / ours_alone, ours_together, theirs_together,
                theirs_together / ours_together, right ? "" : "; WRONG PIXELS");
    return right;
}

}  // namespace
}  // namespace beambroker

int main() try {
    using beambroker::compare;
    const bool light = compare("light", 0.05);
    const bool typical = compare("typical", 0.5);
    return compare("heavy", 5) && light && typical ? 0 : 1;
} catch (const std::exception& error) {
    std::printf("%s\n", error.what());
    return 1;
}
