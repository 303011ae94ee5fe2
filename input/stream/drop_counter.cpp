#include "input/stream/drop_counter.hpp"

#include <array>

#include <httplib.h>
#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "core/error.hpp"

namespace beambroker {
namespace {

constexpr std::chrono::seconds request_limit{1};

}  // namespace

struct DropCounter::Watch {
    Count count;
    bool ended = false;
};

class DropCounter::Client {
public:
    explicit Client(std::string url) : url_{std::move(url)}, http_{url_} {
        http_.set_connection_timeout(request_limit);
        http_.set_read_timeout(request_limit);
        http_.set_write_timeout(request_limit);
    }

    const std::string& url() const { return url_; }

    uint64_t read() {
        std::string body;
        const auto began = Clock::now();
        const auto take = [&](const char* data, size_t size) {
            body.append(data, size);
            return body.size() <= max_json_bytes && Clock::now() - began < 2 * request_limit;
        };
        const std::string path = fmt::format("/stream/api/{}/status/dropped", versions.at(version_));
        const httplib::Result answer = http_.Get(path, take);
        if (!answer) fail("there is no answer ({})", httplib::to_string(answer.error()));
        if (answer->status == 404) version_ = (version_ + 1) % versions.size();
        if (answer->status != 200) fail("{} gives HTTP status {}", path, answer->status);
        const nlohmann::json fields = parse_json(body);
        if (!fields.contains("value") || !fields["value"].is_number_unsigned()) fail("{} gives no count", path);
        return fields["value"].get<uint64_t>();
    }

private:
    static constexpr std::array versions{"1.8.0", "1.6.0"};

    std::string url_;
    httplib::Client http_;
    size_t version_ = 0;
};

DropCounter::DropCounter(const std::string& url, Problems& problems)
    : problems_{problems},
      client_{std::make_unique<Client>(url)},
      poller_{"simplon", std::chrono::seconds{1}, [this] { poll(); }} {}

DropCounter::~DropCounter() = default;

DropCounter::WatchPtr DropCounter::series_starts() {
    const std::lock_guard lock{mutex_};
    current_ = std::make_shared<Watch>();
    changed_.notify_all();
    return current_;
}

void DropCounter::series_ends(Watch& watch) {
    const std::lock_guard lock{mutex_};
    if (!std::exchange(watch.ended, true)) poller_.hurry();
}

DropCounter::Count DropCounter::count(const Watch& watch) const {
    const std::lock_guard lock{mutex_};
    return watch.count;
}

DropCounter::Count DropCounter::wait_for_final(const Watch& watch) const {
    std::unique_lock lock{mutex_};
    changed_.wait_for(lock, request_limit,
                      [&] { return watch.count.final || current_.get() != &watch || !answering_; });
    return watch.count;
}

void DropCounter::poll() {
    std::unique_lock lock{mutex_};
    const WatchPtr watch = current_;
    const bool ended = watch && watch->ended;
    lock.unlock();
    std::optional<uint64_t> frames;
    try {
        frames = client_->read();
        problems_.clear("simplon");
    } catch (const Error& error) {
        problems_.caution("simplon", fmt::format("the count of dropped frames cannot be read from {}: {}",
                                                 client_->url(), error.what()));
    }
    lock.lock();
    answering_ = frames.has_value();
    changed_.notify_all();
    // A count that has fallen is of a series whose start has not yet been read.
    if (!frames || !watch || watch != current_ || watch->count.final || frames < watch->count.frames) return;
    if (*frames > watch->count.frames.value_or(0)) {
        problems_.warn("dropped",
                       fmt::format("the detector has dropped {} frames that were not fetched in time", *frames));
    }
    watch->count = {frames, ended};
}

}  // namespace beambroker
