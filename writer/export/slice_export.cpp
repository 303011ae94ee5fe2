#include "writer/export/slice_export.hpp"

#include <set>

#include "core/error.hpp"
#include "writer/export/image_files.hpp"

namespace beambroker {

std::vector<std::string> SliceExport::close(const Closed& results) try {
    const std::string group = "/entry/tomography/";
    if (results.find(group + "tiff") == nullptr) return {};
    std::set<uint32_t> written;
    for (const auto& [slices, rows] : {std::pair{"slice", "row"}, {"slices", "rows"}}) {
        const SeriesResult* stack = results.find(group + slices);
        if (stack == nullptr) continue;
        const auto size = static_cast<uint32_t>(stack->shape.back());
        std::span rest{std::get<std::vector<float>>(stack->values)};
        for (const double number : results.at(group + rows).numbers()) {
            const std::span slice = rest.first(size_t{size} * size);
            rest = rest.subspan(slice.size());
            const auto row = static_cast<uint32_t>(number);
            if (!written.insert(row).second) continue;
            if (name_taken(paths_.slice(row))) fail("the name {} is taken", paths_.slice(row).filename().string());
            replace_file(paths_.slice(row), bytes_of(tiff_file(bytes_of(slice), size, size, PixelType::float32)),
                         paths_.access);
        }
    }
    return {};
} catch (const Error& error) {
    return {fmt::format("the slices were not saved as TIFF: {}", error.what())};
}

}  // namespace beambroker
