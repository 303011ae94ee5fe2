#include "writer/series_name.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

constexpr size_t longest_name_bytes = 1000;
/// File systems allow 255, and a stem gets a number and a suffix.
constexpr size_t longest_part_bytes = 200;

bool lies_in(const Path& folder, const Path& path) {
    const Path relative = path.lexically_relative(folder);
    return !relative.empty() && *relative.begin() != "..";
}

void check_part(const std::string& part) {
    if (part.starts_with('.')) fail("\"{}\" would be hidden", printable(part));
    if (part.size() > longest_part_bytes) fail("a part of it is longer than {} bytes", longest_part_bytes);
}

}  // namespace

std::string_view without_file_ending(std::string_view name) {
    for (const std::string_view suffix : {".h5", "_master"}) {
        if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
    }
    return name;
}

SeriesName read_series_name(const Path& data_directory, std::string_view wanted) {
    if (wanted.size() > longest_name_bytes) fail("it is longer than {} bytes", longest_name_bytes);
    if (wanted.find('\0') == std::string_view::npos && valid_utf8(wanted) != wanted) fail("it is not UTF-8");
    if (printable(wanted, wanted.size()) != wanted) fail("it has a control character");
    if (wanted.find('%') != std::string_view::npos) fail("it has a %, which HDF5 would read as a pattern");

    Path path{without_file_ending(wanted)};
    if (std::ranges::count(path, Path{".."}) > 0) fail("it has \"..\"");
    if (path.is_absolute()) {
        if (!lies_in(data_directory, path)) fail("it is outside the data directory, {}", data_directory.string());
        path = path.lexically_relative(data_directory);
    }
    if (path.filename().empty() || path.filename() == ".") fail("it names no file");
    SeriesName name{{}, path.filename()};
    check_part(name.stem);
    for (const Path& folder : path.parent_path()) {
        if (folder != ".") check_part(name.folders.emplace_back(folder));
    }
    return name;
}

SeriesPaths prepare_paths(const Path& data_directory, std::string_view wanted, const FileAccess& access) {
    const SeriesName name = read_series_name(data_directory, wanted);
    const auto resolve = [](const Path& path) {
        std::error_code error;
        Path real = std::filesystem::canonical(path, error);
        if (error) fail("cannot enter {}: {}", path.string(), error.message());
        return real;
    };
    make_directory(data_directory);
    Path folder = data_directory;
    for (const std::string& part : name.folders) {
        make_subdirectory(folder /= part, access);
        if (!lies_in(resolve(data_directory), resolve(folder))) {
            fail("{} is a link that leads out of the data directory", folder.string());
        }
    }
    return {folder, name.stem, access};
}

}  // namespace beambroker
