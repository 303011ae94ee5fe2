#pragma once

#include <optional>
#include <string>

#include "core/non_copyable.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

/// The right to a name in a directory, which lasts as long as the series' record exists. Two programs that share a
/// directory never hold the same one.
struct Claim {
    SeriesPaths paths;
    File record;         ///< empty at first; locked, so that others can tell that its series is still being written
    std::string remark;  ///< why it is not the name that was wanted
};

/// For a series that is already arriving, and so must be saved. It takes `wanted`, or a safe name if that is not one,
/// with _2, _3… added if a file would be overwritten.
Claim claim_name(const Path& data_directory, const std::string& wanted, uint64_t data_files,
                 const FileAccess& access = {});

/// Throws, with the reason, unless files can be created in the directory and written to.
void check_writable(const Path& data_directory, const FileAccess& access);

/// Holds a name for a series to come, and gives it back unless it is taken.
class Reservation : NonCopyable {
public:
    /// Throws, with the reason, unless files of exactly that name can be created and written to.
    Reservation(const Path& data_directory, const std::string& wanted, uint64_t data_files, const FileAccess& access);
    ~Reservation();

    const Path& master() const { return master_; }
    /// Once. Gives nothing if, meanwhile, its record was removed or one of its files appeared.
    std::optional<Claim> take(uint64_t data_files);

private:
    void give_back();

    std::optional<Claim> claim_;
    Path master_;
};

}  // namespace beambroker
