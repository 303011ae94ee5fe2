#pragma once

#include <atomic>

#include "broker/control/commands.hpp"
#include "broker/http/openapi.hpp"
#include "broker/http/views.hpp"

namespace beambroker::http {

/// Says what each path is. Any number of threads may use it.
class Site {
public:
    Site(Daemon& daemon, Caller::Door door);

    Response answer(const Request& request);

private:
    Response command(const CommandOutline& command, const Request& request);
    Response live() const;

    Daemon& daemon_;
    Caller::Door door_;
    std::vector<CommandOutline> commands_;
    ApiDescription api_;
    std::string instance_;
    std::atomic<size_t> waiting_ = 0;
    Views views_;
};

}  // namespace beambroker::http
