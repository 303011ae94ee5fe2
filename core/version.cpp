#include "core/version.hpp"

namespace beambroker {

const char* program_version() {
    return BEAMBROKER_VERSION;
}

}  // namespace beambroker
