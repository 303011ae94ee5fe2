#pragma once

#include <future>
#include <vector>

namespace beambroker {

/// Runs `work(i)` on a thread for each i, and passes on the first exception.
template <class Work>
void in_parallel(size_t threads, const Work& work) {
    std::vector<std::future<void>> running;
    running.reserve(threads);
    for (size_t i = 0; i < threads; ++i) running.push_back(std::async(std::launch::async, work, i));
    for (auto& thread : running) thread.get();
}

}  // namespace beambroker
