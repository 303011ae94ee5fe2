#include "app/bench/pages.hpp"

#include <bit>

#include <fmt/core.h>
#include <httplib.h>

namespace beambroker::bench {

Pages::Pages(const std::string& url, size_t count, uint32_t width, uint32_t height) {
    const auto get = [this, origin = url.substr(0, url.size() - 1)](const std::string& path) {
        httplib::Client client{origin};
        client.set_decompress(false);  // that is the browser's work, on another machine
        client.set_read_timeout(std::chrono::minutes{2});
        const httplib::Result reply = client.Get("/api/v1/" + path, {{"Accept-Encoding", "deflate"}});
        // A series that has only begun has no frame yet, and one without a profile has no waterfall.
        if (!reply || (reply->status != 200 && reply->status != 404)) {
            const std::lock_guard lock{mutex_};
            failure_ = fmt::format("{}: {}", path, reply ? reply->body : httplib::to_string(reply.error()));
        }
        return reply && reply->status == 200;
    };
    constexpr uint32_t screen_px = 1100;
    for (uint32_t page = 0; page < count; ++page) {
        const uint32_t zoom = 1U << page % 3;
        const uint32_t binning = std::bit_ceil((std::max(width, height) / zoom + screen_px - 1) / screen_px);
        const std::string frame = fmt::format("live/frame?x={}&y={}&width={}&height={}&binning={}", page, page,
                                              width / zoom, height / zoom, binning);
        pollers_.emplace_back("page", std::chrono::milliseconds{500}, [get] {
            get("status");
            get("live");
        });
        pollers_.emplace_back("page", std::chrono::milliseconds{500}, [this, get, frame] {
            if (get(frame)) ++frames_shown_;
        });
        pollers_.emplace_back("page", std::chrono::seconds{1}, [get] {
            get("live/trends?columns=spot_count,hit,background,ice_score");
            get("live/waterfall");
        });
    }
}

std::optional<std::string> Pages::failure() const {
    const std::lock_guard lock{mutex_};
    return failure_;
}

}  // namespace beambroker::bench
