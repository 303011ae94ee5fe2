#include "gpu/fft/companions.hpp"

#include "core/file.hpp"

namespace beambroker::fft {

std::string companion_path(const std::string& name) {
    std::error_code error;
    const Path folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
    // Never a relative path, which would run whatever the working directory holds.
    if (error) return Path{BEAMBROKER_COMPANIONS_INSTALLED} / name;
    if (std::filesystem::exists(folder / name, error)) return folder / name;
    return (folder / BEAMBROKER_COMPANIONS_FROM_PROGRAM / name).lexically_normal();
}

}  // namespace beambroker::fft
