#pragma once

#include <future>
#include <list>

#include "broker/control/report_json.hpp"
#include "broker/http/message.hpp"
#include "broker/http/picture.hpp"
#include "broker/live/board.hpp"
#include "core/task_thread.hpp"

namespace beambroker::http {

/// Answers requests for what is on the board. The work is done on one thread of low priority, which takes no lock that
/// the pipeline needs, and a reply is shared by all who ask the same. So pages cost a spare core at most.
class Views {
public:
    explicit Views(const Board& board);

    /// Adds `series`, `columns` and `parts`.
    void describe(Json& reply) const;
    Response part(const std::string& name, const Request& request);
    Response png(const Request& request);
    Response tiff(const Request& request);

private:
    using Shot = Board::Part<Board::Shot>;
    using Work = std::function<Response()>;

    struct Made {
        std::string subject;
        uint64_t serial;
        Clock::time_point time;
        std::shared_future<Response> response;
    };

    /// `prepare` runs on the caller's thread, unless there is a reply for this serial number, or a recent one.
    Response share(const std::string& subject, uint64_t serial, const std::function<Work()>& prepare);
    Response frame(const Request& request);
    Shot hold(std::optional<uint64_t> serial);
    /// Only on the thread.
    const Picture& picture_of(const Shot& shot);

    const Board& board_;
    std::mutex mutex_;
    std::list<Made> made_;  // in these three, what was last asked for is first
    std::list<Shot> held_;
    std::list<std::pair<uint64_t, Picture>> pictures_;
    TaskThread thread_;
};

}  // namespace beambroker::http
