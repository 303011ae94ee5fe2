#include "writer/crystal_files.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "writer/crystfel_stream.hpp"
#include "writer/mtz_export.hpp"
#include "writer/reflection_table.hpp"

namespace beambroker {

CrystalFiles::CrystalFiles(SeriesPaths paths, HeaderPtr header, IndexSettings index, const ResultLayout& first_layout)
    : paths_{std::move(paths)},
      header_{std::move(header)},
      index_{std::move(index)},
      stream_path_{paths_.stream()},
      wants_stream_{motion_of(*header_) == Motion::stills} {
    streams(first_layout);
}

bool CrystalFiles::streams(const ResultLayout& layout) {
    if (!wants_stream_ || !layout.find_if_any("indexed")) return false;
    if (stream_) return true;
    try {
        if (const auto defect = header_->geometry.defect()) fail("at the series' start, {}", *defect);
        // CrystFEL would look for a relative name in the folder that it is run in.
        master_ = std::filesystem::absolute(paths_.master());
        stream_ = File::create(stream_path_, paths_.access);
        append(stream_preamble(*header_, index_));
    } catch (const std::exception& error) {
        give_up_stream(error.what());
    }
    return wants_stream_;
}

void CrystalFiles::append(const std::string& text) {
    stream_->write_at(size_, bytes_of(text));
    size_ += text.size();
}

void CrystalFiles::give_up_stream(const std::string& error) {
    warnings_.push_back(
        fmt::format("the CrystFEL stream {}: {}", size_ > 0 ? "is incomplete" : "was not written", error));
    wants_stream_ = false;
    if (!stream_) return;
    stream_.reset();
    // What stays ends with a whole chunk. If even this fails, the warning already says not to trust it.
    std::error_code ignored;
    if (size_ > 0) {
        std::filesystem::resize_file(stream_path_, size_, ignored);
    } else {
        std::filesystem::remove(stream_path_, ignored);
    }
}

void CrystalFiles::add(const FrameResult& result) {
    if (result.outcome != Outcome::analysed || !result.layout || !streams(*result.layout)) return;
    try {
        chunk_.clear();
        append_stream_chunk(chunk_, *header_, master_, result);
        append(chunk_);
    } catch (const std::exception& error) {
        give_up_stream(error.what());
    }
}

void CrystalFiles::write_mtz_file(uint64_t rows, const SweepModel& model) {
    try {
        const std::string space_group = mtz_space_group(model.crystal, index_.space_group);
        export_mtz(paths_, *header_, rows, model, space_group);
        if (!index_.space_group || *index_.space_group == space_group) return;
        warnings_.push_back(fmt::format("the MTZ file is in {}, because the lattice that was found does not fit {}",
                                        space_group, *index_.space_group));
    } catch (const std::exception& error) {
        warnings_.push_back(fmt::format("the MTZ file was not written: {}", error.what()));
    }
}

std::vector<std::string> CrystalFiles::close(uint64_t rows, const std::vector<std::string>& result_groups,
                                             const std::optional<SweepModel>& model) {
    try {
        if (stream_) stream_->sync();
    } catch (const Error& error) {
        give_up_stream(error.what());
    }
    stream_.reset();
    wants_stream_ = false;
    if (model && std::ranges::count(result_groups, ReflectionTable::group) > 0) write_mtz_file(rows, *model);
    return std::move(warnings_);
}

}  // namespace beambroker
