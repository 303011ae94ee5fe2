#pragma once

#include <mutex>

#include <pthread.h>

namespace beambroker {

/// For an unused mutex that several threads will take briefly for every frame. A thread that finds it taken then spins
/// for some microseconds first, since going to sleep and being woken takes ten times as long.
inline void spin_before_sleeping(std::mutex& mutex) {
    const pthread_mutex_t adaptive = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    *mutex.native_handle() = adaptive;
}

}  // namespace beambroker
