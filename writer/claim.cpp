#include "writer/claim.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "writer/series_name.hpp"

namespace beambroker {
namespace {

std::optional<Path> file_in_the_way(const SeriesPaths& paths, uint64_t data_files) {
    for (const Path& path :
         {paths.master(), paths.results(), paths.rejected(), paths.extra(), paths.geometry(), paths.refined_geometry(),
          paths.stream(), paths.mtz(), paths.merged_mtz(), paths.merged_cif(), paths.cansas(), paths.curve(),
          paths.xye(), paths.xye_folder(), paths.part(0, 2).data(0)}) {
        if (name_taken(path)) return path;
    }
    constexpr uint64_t most_probed = 1000;  // later files are still never overwritten: they are created exclusively
    for (uint64_t index = 0; index < std::clamp<uint64_t>(data_files, 1, most_probed); ++index) {
        if (name_taken(paths.data(index))) return paths.data(index);
        if (name_taken(paths.journal(index))) return paths.journal(index);
    }
    return std::nullopt;
}

/// An empty record that nobody holds is a reservation that its program did not live to give back.
std::optional<File> take_over_record(const SeriesPaths& paths) {
    try {
        File record = File::open_for_update(paths.record());
        if (record.size() != 0 || record.try_lock() != File::Lock::taken || record.size() != 0) return std::nullopt;
        record.grant(paths.access);
        return record;
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<Claim> try_claim(const SeriesPaths& paths, uint64_t data_files) {
    if (name_taken(paths.master())) return std::nullopt;
    std::optional<File> record = File::try_create(paths.record(), paths.access);
    if (!record) record = take_over_record(paths);
    if (!record || record->try_lock() == File::Lock::held_by_another || !record->has_name()) return std::nullopt;
    // Looked at only now: whoever held this name before had made its files before it removed its record.
    if (!file_in_the_way(paths, data_files)) return Claim{paths, std::move(*record)};
    try_remove(paths.record());
    return std::nullopt;
}

Claim claim_first_free(const SeriesPaths& wanted, uint64_t data_files) {
    const auto numbered = [&](uint64_t number) {
        SeriesPaths paths = wanted;
        if (number > 1) paths.name += fmt::format("_{}", number);
        return paths;
    };
    // A name can be used thousands of times in a night, so those that are taken are passed in growing strides.
    for (uint64_t number = 1;; ++number) {
        if (auto claim = try_claim(numbered(number), data_files)) {
            if (number > 1)
                claim->remark = fmt::format("the name {} was taken, so it is {}", wanted.name, claim->paths.name);
            return std::move(*claim);
        }
        for (uint64_t stride = 1; stride < (1U << 20) && name_taken(numbered(number + stride).master()); stride *= 2) {
            number += stride;
        }
    }
}

/// A full disk lets a file be created that it has no room for a byte of.
void try_writing(const File& file) {
    file.write_at(0, Bytes(4096));
    file.sync();
    file.truncate(0);
}

}  // namespace

void check_writable(const Path& data_directory, const FileAccess& access) {
    make_directory(data_directory);
    const Claim trial = claim_first_free({data_directory, "trial", access}, 1);
    try_remove(trial.paths.record());
    try_writing(trial.record);
}

Claim claim_name(const Path& data_directory, const std::string& wanted, uint64_t data_files, const FileAccess& access) {
    try {
        return claim_first_free(prepare_paths(data_directory, wanted, access), data_files);
    } catch (const Error& error) {
        make_directory(data_directory);
        Claim claim = claim_first_free({data_directory, safe_name(wanted), access}, data_files);
        claim.remark = fmt::format("the name \"{}\" cannot be used, so it is {}: {}", printable(wanted),
                                   claim.paths.name, error.what());
        return claim;
    }
}

Reservation::Reservation(const Path& data_directory, const std::string& wanted, uint64_t data_files,
                         const FileAccess& access) {
    with_context(fmt::format("the name \"{}\" cannot be used", printable(wanted)), [&] {
        const SeriesPaths paths = prepare_paths(data_directory, wanted, access);
        master_ = paths.master();
        claim_ = try_claim(paths, data_files);
        if (claim_) return;
        if (const auto obstacle = file_in_the_way(paths, data_files)) fail("{} exists", obstacle->string());
        fail("another series holds it, by {}", paths.record().string());
    });
    try {
        try_writing(claim_->record);
    } catch (const Error&) {
        give_back();
        throw;
    }
}

Reservation::~Reservation() {
    give_back();
}

std::optional<Claim> Reservation::take(uint64_t data_files) {
    if (claim_ && (!claim_->record.has_name() || file_in_the_way(claim_->paths, data_files))) give_back();
    return std::exchange(claim_, std::nullopt);
}

void Reservation::give_back() {
    if (claim_ && claim_->record.has_name()) try_remove(claim_->paths.record());
    claim_.reset();
}

}  // namespace beambroker
