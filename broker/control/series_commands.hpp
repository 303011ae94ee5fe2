#pragma once

#include "analysis/technique.hpp"
#include "broker/daemon/waiters.hpp"
#include "config/request_fields.hpp"

/// The scan system's commands.
namespace beambroker {

class Daemon;

/// A request that is answered when something has happened.
struct Pending {
    /// Fills in the reply and returns true, or else returns false. Under pressure it does not return false.
    std::function<bool(Waiters::Pressure, Json& reply)> attempt;
    double timeout_s = 0;
};

/// How long `wait` waits unless it is told.
constexpr double usual_wait_s = 600;

void answer_prepare(Daemon& daemon, const Fields& request, Json& reply);
/// So that a `wait` for its series does not wait in vain. The request may be of any form.
void note_refused_prepare(Daemon& daemon, const nlohmann::json& request, const std::string& reason);
/// Of the series that match, one that is receiving comes first, and otherwise the newest. Throws if there is none.
CurrentSeries series_named_in(Daemon& daemon, const Fields& request);
Pending begin_abort(Daemon& daemon, const Fields& request);
Pending begin_end(Daemon& daemon, const Fields& request);
Pending begin_wait(Daemon& daemon, const Fields& request);
Pending begin_events(Daemon& daemon, const Fields& request);
Pending begin_history(Daemon& daemon, const Fields& request);

}  // namespace beambroker
