#pragma once

#include <functional>
#include <thread>

#include "broker/http/message.hpp"
#include "config/settings.hpp"
#include "core/non_copyable.hpp"

namespace httplib {
class Server;
}

namespace beambroker::http {

/// A listening socket, and the threads that take its requests. It refuses those of other sites' pages.
class Server : NonCopyable {
public:
    static constexpr size_t threads = 64;
    /// It runs on many threads at once, and may throw an Error.
    using Answer = std::function<Response(const Request&)>;

    /// Binds. Requests wait until `serve` is called.
    explicit Server(const HttpSettings& settings);
    /// Waits for the requests that are being answered.
    ~Server();

    void serve(const Answer& answer);
    /// "http://127.0.0.1:5603/"
    const std::string& url() const { return url_; }
    bool on_loopback() const { return on_loopback_; }

private:
    std::vector<std::string> host_names_;
    std::unique_ptr<httplib::Server> server_;
    std::string url_;
    bool on_loopback_ = false;
    std::jthread thread_;
};

}  // namespace beambroker::http
