#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/analysis_settings.hpp"
#include "core/results.hpp"
#include "core/series.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

/// What a series gives other crystallographic programs: NAME.stream for stills, and NAME.mtz for a rotation series.
/// The results file has all that is in them, so a failure here is only a warning, and nothing throws. One thread at a
/// time uses it.
class CrystalFiles {
public:
    CrystalFiles(SeriesPaths paths, HeaderPtr header, IndexSettings index, const ResultLayout& first_layout);

    void add(const FrameResult& result);
    /// Of the file that grows as the series runs.
    const Path& path() const { return stream_path_; }
    uint64_t size() const { return size_; }

    /// After the results file was closed with `rows` rows and `result_groups`, which are none if that failed. Waits
    /// until the disk holds the files, and returns the warnings.
    std::vector<std::string> close(uint64_t rows, const std::vector<std::string>& result_groups,
                                   const std::optional<SweepModel>& model);

private:
    /// Whether results of this layout go into the stream, which the first such layout creates.
    bool streams(const ResultLayout& layout);
    void append(const std::string& text);
    void give_up_stream(const std::string& error);
    void write_mtz_file(uint64_t rows, const SweepModel& model);

    SeriesPaths paths_;
    HeaderPtr header_;
    IndexSettings index_;
    Path stream_path_;
    Path master_;
    bool wants_stream_;
    std::optional<File> stream_;
    uint64_t size_ = 0;
    std::string chunk_;
    std::vector<std::string> warnings_;
};

}  // namespace beambroker
