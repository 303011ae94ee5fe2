#include "core/identity.hpp"

#include <array>

#include <unistd.h>

namespace beambroker {

const char* program_version() {
    return BEAMBROKER_VERSION;
}

std::string host_name() {
    std::array<char, 256> name{};
    ::gethostname(name.data(), name.size() - 1);
    return name.data();
}

}  // namespace beambroker
