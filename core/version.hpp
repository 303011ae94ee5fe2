#pragma once

namespace beambroker {

const char* program_version();

}  // namespace beambroker
