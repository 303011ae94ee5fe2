#include "writer/series_paths.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

bool any_file_exists(const SeriesPaths& paths, uint64_t data_files) {
    if (name_taken(paths.master()) || name_taken(paths.results()) || name_taken(paths.rejected())) return true;
    constexpr uint64_t most_probed = 1000;  // later files are still never overwritten: they are created exclusively
    for (uint64_t index = 0; index < std::clamp<uint64_t>(data_files, 1, most_probed); ++index) {
        if (name_taken(paths.data(index)) || name_taken(paths.journal(index))) return true;
    }
    return false;
}

}  // namespace

std::string SeriesPaths::data_link(uint64_t index) {
    return fmt::format("data_{:06}", index + 1);
}

Claim claim_name(const Path& directory, const std::string& wanted, uint64_t data_files) {
    make_directory(directory);
    const std::string stem = safe_name(wanted);
    for (uint64_t attempt = 1;; ++attempt) {
        const SeriesPaths paths{directory, attempt == 1 ? stem : fmt::format("{}_{}", stem, attempt)};
        if (name_taken(paths.master())) continue;
        auto record = File::try_create(paths.record());
        if (!record) continue;
        // Looked at only now: whoever held this name before had made its files before it removed its record.
        if (record->try_lock() && !any_file_exists(paths, data_files)) return {paths, std::move(*record)};
        std::error_code ignored;
        std::filesystem::remove(paths.record(), ignored);
    }
}

}  // namespace beambroker
