#include "config/geometry_file.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

/// Lines of a PONI file are like "Key: value", and those of CrystFEL's like "key = value".
bool is_like_poni(std::string_view text) {
    int64_t lead = 0;
    for (const std::string_view line : split_lines(text)) {
        const size_t mark = line.find_first_of("#;:=");
        if (mark != std::string_view::npos) lead += line[mark] == ':' ? 1 : line[mark] == '=' ? -1 : 0;
    }
    if (lead == 0) fail("it is not a PONI file, a CrystFEL geometry or an NXmx master");
    return lead > 0;
}

}  // namespace

GeometryFile read_geometry_file(const std::string& path, const MasterReader& read_master) {
    std::error_code error;
    if (std::filesystem::is_regular_file(path, error) &&
        text_of(File::open_for_reading(path).read_at(0, 4)) == "\x89HDF") {
        if (!read_master) fail("{} cannot be read here", printable(path));
        return {.placed = with_context(path, [&] { return read_master(path); })};
    }
    const std::string text = read_text_file(path);
    if (with_context(path, [&] { return is_like_poni(text); })) return {.poni = read_poni(path)};
    return with_context(path, [&] { return parse_crystfel_geometry(text); });
}

}  // namespace beambroker
