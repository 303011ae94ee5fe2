#include "input/read_ahead.hpp"

#include <fmt/core.h>

namespace beambroker {

ReadAhead::ReadAhead(FrameSource& source, size_t most_bytes, size_t most_threads, ChunkMemory memory)
    : source_{source}, memory_{std::move(memory)} {
    // For each thread there may be a file and three frames.
    const SeriesHeader& header = source.header();
    const size_t thread_bytes =
        4 * header.pixel_count() * bytes_per_pixel(header.pixel_type.value_or(PixelType::int32));
    const size_t affordable = std::max<size_t>(most_bytes / std::max<size_t>(thread_bytes, 1), 1);
    const size_t count = source.fetches_apart() ? std::clamp<size_t>(most_threads, 1, affordable) : 1;
    while (threads_.size() < count)
        threads_.push_back(start_thread(fmt::format("read-{}", threads_.size()), [this] { fetch_all(); }));
}

ReadAhead::~ReadAhead() {
    stopping_ = true;
    located_.close();
}

void ReadAhead::ask_for(uint64_t id) {
    const auto frame = std::make_shared<std::promise<Frame>>();
    frames_.push_back(frame->get_future());
    locator_.post([this, id, frame] {
        if (!stopping_) located_.push({source_.locate_or_flag(id), frame}, 0);
    });
}

void ReadAhead::fetch_all() {
    while (const std::optional<Located> next = located_.pop()) {
        try {
            if (!stopping_) next->frame->set_value(next->fetch(memory_));
        } catch (const std::exception&) {
            next->frame->set_exception(std::current_exception());
        }
    }
}

std::optional<Frame> ReadAhead::next(std::chrono::milliseconds limit) {
    // So many that the others can go on while one thread waits for a core.
    const size_t most_frames = threads_.size() > 1 ? 3 * threads_.size() : 2;
    while (frames_.size() < most_frames && asked_ < source_.frame_count()) ask_for(asked_++);
    if (frames_.at(0).wait_for(limit) == std::future_status::timeout) return std::nullopt;
    std::future<Frame> first = std::move(frames_.front());
    frames_.pop_front();
    return first.get();
}

}  // namespace beambroker
