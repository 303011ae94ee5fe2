#include "app/bench/scratch.hpp"

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <set>

#include "core/error.hpp"

namespace beambroker::bench {
namespace {

struct Existing {
    std::mutex mutex;
    std::set<Path> paths;
};

Existing& existing() {
    static Existing all;
    return all;
}

}  // namespace

Scratch::Scratch(const Path& parent) {
    const std::lock_guard lock{existing().mutex};
    std::string name = parent / "beambroker-bench-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
        const std::string reason = std::generic_category().message(errno);
        fail("cannot write in {}: {}", parent.string(), reason);
    }
    path_ = name;
    existing().paths.insert(path_);
}

Scratch::~Scratch() {
    const std::lock_guard lock{existing().mutex};
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    existing().paths.erase(path_);
}

void Scratch::clear() const {
    const std::lock_guard lock{existing().mutex};
    for (const auto& entry : std::filesystem::directory_iterator{path_}) std::filesystem::remove_all(entry.path());
}

void Scratch::remove_all_and_exit(int code) {
    const std::lock_guard lock{existing().mutex};
    for (const Path& path : existing().paths) {
        // A writer may add a file meanwhile.
        constexpr int most_tries = 10;
        std::error_code ignored;
        for (int i = 0; i < most_tries && name_taken(path); ++i) std::filesystem::remove_all(path, ignored);
    }
    std::_Exit(code);
}

}  // namespace beambroker::bench
