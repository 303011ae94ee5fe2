#include "app/bench/listener.hpp"

#include <algorithm>

#include "app/bench/feed.hpp"
#include "broker/publish/messages.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/task_thread.hpp"
#include "input/stream/sockets.hpp"

namespace beambroker::bench {
namespace {

/// Takes the head of a CBOR item off `bytes`, and gives its number or length.
uint64_t take_head(ByteSpan& bytes) {
    const uint8_t small = bytes.empty() ? 0 : bytes.front() & 31;
    const size_t length = small < 24 ? 0 : size_t{1} << (small - 24);
    if (bytes.size() <= length) fail("a message ends early");
    uint64_t number = length == 0 ? small : 0;
    for (const uint8_t byte : bytes.subspan(1, length)) number = number << 8 | byte;
    bytes = bytes.subspan(1 + length);
    return number;
}

/// What follows the first occurrence of `key`.
ByteSpan after(std::string_view key, ByteSpan bytes) {
    const size_t at = text_of(bytes).find(key);
    if (at == std::string_view::npos) fail("a message lacks {}", key);
    return bytes.subspan(at + key.size());
}

}  // namespace

Listener::Pattern::Pattern(const Plan& plan, FrameResult result) {
    const auto encode = [&](uint32_t time_bits, int64_t on_gpu) {
        for (const ColumnId column : plan.time_columns) result.values[column] = std::bit_cast<float>(time_bits);
        result.values[plan.on_gpu_column] = on_gpu;
        cbor::Writer out;
        cbor::Map map{out};
        const auto head_bytes = static_cast<std::ptrdiff_t>(out.size());
        live::add_result(map, result);
        return Bytes(out.view().begin() + head_bytes, out.view().end());
    };
    bytes = encode(0x01010101, 0);
    const Bytes other = encode(0x02020202, 1);
    for (size_t i = 0; i < bytes.size(); ++i) {
        if (bytes[i] != other.at(i)) free_bytes.push_back(i);
    }
}

bool Listener::Pattern::begins(ByteSpan message) const {
    if (message.size() < bytes.size()) return false;
    size_t from = 0;
    const auto same_up_to = [&](size_t end) {
        const size_t begin = std::exchange(from, end + 1);
        return std::memcmp(message.data() + begin, bytes.data() + begin, end - begin) == 0;
    };
    return std::ranges::all_of(free_bytes, same_up_to) && same_up_to(bytes.size());
}

Listener::Listener(const std::string& endpoint, const Workload& workload) {
    for (const FrameResult& result : workload.expected) patterns_.emplace_back(*workload.plan, result);
    zmq_ctx_set(context_.handle(), ZMQ_THREAD_NAME_PREFIX, listener_context);
    socket_ = {context_, zmq::socket_type::sub};
    socket_.set(zmq::sockopt::linger, 0);
    socket_.set(zmq::sockopt::subscribe, "");
    connect_socket(socket_, endpoint, "publish.results");
    thread_ = start_thread("listener", [this] { run(); });
}

Listener::~Listener() {
    context_.shutdown();
}

void Listener::run() {
    for (zmq::message_t message;;) {
        try {
            if (socket_.recv(message)) take({message.data<uint8_t>(), message.size()});
        } catch (const zmq::error_t& error) {
            if (error.num() != EINTR) return;
        } catch (const Error& error) {
            log::error("the published results cannot be read: {}", error.what());
        }
    }
}

void Listener::take(ByteSpan message) {
    ByteSpan rest = after("type", message);
    const uint64_t length = take_head(rest);
    const std::string_view type = text_of(rest).substr(0, length);
    rest = after("series_id", rest);
    const std::lock_guard lock{mutex_};
    if (take_head(rest) != series_id_) return;
    if (type == "start") heard_.start = true;
    if (type == "metadata") take_bundle(after("images", rest));
    if (type == "end") heard_.end = Clock::now();
    heard_more_.notify_all();
}

void Listener::take_bundle(ByteSpan images) {
    const auto now = Clock::now();
    for (uint64_t left = take_head(images); left > 0; --left) {
        images = after("image_id", images);
        const uint64_t id = take_head(images);
        const Pattern& pattern = patterns_[id % patterns_.size()];
        const bool awaited = id < heard_.arrivals.size() && heard_.arrivals[id] == Clock::time_point{};
        const bool right = awaited && pattern.begins(images);
        if (awaited) heard_.arrivals[id] = now;
        if (right) images = images.subspan(pattern.bytes.size());
        heard_.results += 1;
        heard_.wrong += right ? 0 : 1;
    }
}

void Listener::expect(uint64_t series_id, uint64_t frames) {
    const std::lock_guard lock{mutex_};
    series_id_ = series_id;
    heard_ = {.arrivals = std::vector<Clock::time_point>(frames)};
}

template <class Condition>
void Listener::wait_until(const Condition& condition) {
    std::unique_lock lock{mutex_};
    while (!condition()) {
        if (heard_more_.wait_for(lock, progress_limit) == std::cv_status::no_timeout) continue;
        fail("the daemon fell silent after {} of {} results", heard_.results, heard_.arrivals.size());
    }
}

void Listener::wait_for_start() {
    wait_until([&] { return heard_.start; });
}

void Listener::wait_for_results(uint64_t count) {
    wait_until([&] { return heard_.results >= count; });
}

Listener::Heard Listener::wait_for_end() {
    wait_until([&] { return heard_.end.has_value(); });
    const std::lock_guard lock{mutex_};
    return heard_;
}

bool Listener::hears_end_within(std::chrono::milliseconds limit) {
    std::unique_lock lock{mutex_};
    return heard_more_.wait_for(lock, limit, [&] { return heard_.end.has_value(); });
}

}  // namespace beambroker::bench
