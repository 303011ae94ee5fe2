#include "core/host.hpp"

#include <array>

#include <unistd.h>

namespace beambroker {

std::string host_name() {
    std::array<char, 256> name{};
    ::gethostname(name.data(), name.size() - 1);
    return name.data();
}

}  // namespace beambroker
