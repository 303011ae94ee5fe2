#pragma once

#include <string_view>
#include <vector>

namespace beambroker::http {

struct Asset {
    std::string_view name;
    std::string_view content;
};

/// The files of the web page, which cmake/web_assets.cmake builds into the program. None if it could not.
std::vector<Asset> assets();

}  // namespace beambroker::http
