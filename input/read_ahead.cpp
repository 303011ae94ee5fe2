#include "input/read_ahead.hpp"

#include <fmt/core.h>

namespace beambroker {

ReadAhead::ReadAhead(FrameSource& source, size_t most_bytes, size_t most_threads) : source_{source} {
    // A thread may hold a file, its pixels and two frames.
    const SeriesHeader& header = source.header();
    const size_t thread_bytes =
        4 * header.pixel_count() * bytes_per_pixel(header.pixel_type.value_or(PixelType::int32));
    const size_t affordable = std::max<size_t>(most_bytes / std::max<size_t>(thread_bytes, 1), 1);
    const size_t count = source.reads_concurrently() ? std::clamp<size_t>(most_threads, 1, affordable) : 1;
    while (threads_.size() < count) threads_.emplace_back(fmt::format("read-{}", threads_.size()), bounded_elsewhere);
}

std::optional<Frame> ReadAhead::next(std::chrono::milliseconds limit) {
    for (; frames_.size() < 2 * threads_.size() && asked_ < source_.frame_count(); ++asked_) {
        const auto read = std::make_shared<std::packaged_task<Frame()>>(
            [this, id = asked_] { return stopping_ ? Frame{} : source_.read_or_flag(id); });
        frames_.push_back(read->get_future());
        threads_[asked_ % threads_.size()].post([read] { (*read)(); });
    }
    if (frames_.at(0).wait_for(limit) == std::future_status::timeout) return std::nullopt;
    std::future<Frame> first = std::move(frames_.front());
    frames_.pop_front();
    return first.get();
}

}  // namespace beambroker
