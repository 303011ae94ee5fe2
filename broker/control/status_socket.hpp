#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "core/non_copyable.hpp"

namespace beambroker {

/// A ROUTER socket that hands each request to `answer`, on a thread of its own.
class StatusSocket : NonCopyable {
public:
    /// To be called once, from any thread and at any time, even after the socket is gone.
    using Reply = std::function<void(std::string)>;
    using Answer = std::function<void(std::string_view request, const Reply& reply)>;

    /// Binds. Requests wait until `serve` is called.
    explicit StatusSocket(const std::string& endpoint);
    ~StatusSocket();

    void serve(Answer answer);
    void stop();
    const std::string& endpoint() const { return endpoint_; }

private:
    struct Socket;

    std::unique_ptr<Socket> socket_;
    std::string endpoint_;
    std::atomic<bool> stopping_ = false;
    std::jthread thread_;
};

/// The client's side: one request and its reply. Throws if none comes in time.
std::string ask(const std::string& endpoint, const std::string& request, std::chrono::milliseconds limit);

}  // namespace beambroker
