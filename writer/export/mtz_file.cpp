#include "writer/export/mtz_file.hpp"

#include "core/error.hpp"
#include "core/identity.hpp"
#include "core/text.hpp"

namespace beambroker {

MtzTable new_mtz_table(const std::string& name) {
    constexpr size_t longest_name = 64;  // that the header's lines have room for
    return {safe_name(name).substr(0, longest_name), fmt::format("From beambroker {}", program_version())};
}

void create_whole(const Path& path, const FileAccess& access, const std::function<void(const File&)>& fill) {
    const auto fill_and_claim = [&](const File& draft) {
        try {
            fill(draft);
        } catch (const std::exception& error) {
            throw Error{error.what()};  // for which the draft is removed
        }
        draft.sync();
        // A rename would replace anything, so the name is first taken by an empty file, which fails if there is one.
        File::create(path, access);
    };
    replace_file(path, fill_and_claim, access);
}

void create_mtz(const Path& path, const FileAccess& access, MtzTable table) {
    create_whole(path, access, [&](const File& draft) {
        write_mtz(std::move(table),
                  [&](size_t offset, std::string_view piece) { draft.write_at(offset, bytes_of(piece)); });
    });
}

}  // namespace beambroker
