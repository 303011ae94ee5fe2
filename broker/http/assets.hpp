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

inline bool has_page() {
    return !assets().empty();
}

constexpr const char* why_no_page =
    "this program was built without the live page; `./run build` says why, and how to get it";

}  // namespace beambroker::http
