#include "gpu/classify.cuh"

namespace beambroker::gpu {
namespace {

constexpr unsigned classify_threads = 256;

/// A thread takes eight neighbouring pixels at a time, and writes them back only if it blanked one.
template <class Bits>
__global__ void __launch_bounds__(classify_threads)
    classify_kernel(const __grid_constant__ Classification task, void* image, uint32_t count, uint64_t* mark) {
    note_time(mark);
    auto* groups = static_cast<Eight<Bits>*>(image);
    Classifier<Bits> classifier{task};
    for (uint32_t group = thread_in_grid(); 8 * group < count; group += threads_in_grid()) {
        Eight<Bits> pixels = groups[group];
        const uint32_t past_the_end = 0xFF << min(count - 8 * group, 8U) & 0xFF;
        if (classifier.take(pixels, classifier.mask_of(group) | past_the_end)) groups[group] = pixels;
    }
    classifier.hand_in();
}

}  // namespace

void classify(const Stream& stream, const Classification& task, void* image, size_t element_bytes, uint32_t pixels) {
    auto* kernel = classify_kernel<uint32_t>;
    if (element_bytes == 1) kernel = classify_kernel<uint8_t>;
    if (element_bytes == 2) kernel = classify_kernel<uint16_t>;
    const unsigned blocks = blocks_for(stream, pixels / 32, classify_threads, 6);
    uint64_t* const mark = stream.take_mark();
    kernel<<<blocks, classify_threads, 0, stream.get()>>>(task, image, pixels, mark);
    check_launch("the pixel statistics kernel");
}

}  // namespace beambroker::gpu
