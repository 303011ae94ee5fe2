#pragma once

#include "analysis/preparation.hpp"
#include "input/stream/drop_counter.hpp"

namespace beambroker {

class AnalysisAccount;
class Reservation;

/// A series' place in the daemon, from `prepare` or its start message to its verdict.
struct Registration {
    Preparation preparation;
    std::string run_id;
    bool writer_turned_off = false;
    Clock::time_point expiry = Clock::time_point::max();

    // Once it is in the register, these change only while the tracker is locked.
    SettingsPtr settings;  ///< its own, or null
    std::shared_ptr<Reservation> reservation;
    DropCounter::WatchPtr drops;
    std::shared_ptr<AnalysisAccount> analysis;
};

using RegistrationPtr = std::shared_ptr<Registration>;

/// Null for null.
inline PreparationPtr preparation_of(const RegistrationPtr& registration) {
    return registration ? PreparationPtr{registration, &registration->preparation} : nullptr;
}

}  // namespace beambroker
