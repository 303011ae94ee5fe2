#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "core/expendable_files.hpp"
#include "writer/exporter.hpp"
#include "writer/results_file.hpp"
#include "writer/writer.hpp"

namespace beambroker {

/// The files that hold a series' results. They can be made again from the frames, so they give way to them: if they
/// would leave little room on the disk, or if any write finds none, they are removed. So they are after any other
/// failure, since an HDF5 file cannot be trusted then. Nothing here throws, and but for `describe` one thread at a time
/// uses it.
class SeriesResults {
public:
    struct Listener {
        std::function<SeriesPaths()> paths;                    ///< it may wait and throw
        std::function<void(const std::string& error)> failed;  ///< for another reason than lack of space
    };

    SeriesResults(Writer& writer, HeaderPtr header, LayoutPtr layout, std::string settings_json, Listener listener);

    void add(const ResultPtr& result);
    void add(const std::vector<Reflection>& sums);
    void amend(const std::vector<ResultPtr>& rows, size_t bytes);

    /// Adds the results of the series as a whole, and writes the exports. Gives the groups
    /// that the master may link to.
    std::vector<std::string> close(uint64_t rows, SeriesReport& report, const std::vector<SeriesResult>& of_series);
    /// After that: the files no longer give way. False if they are gone.
    bool keep();

    void describe(SeriesReport& report) const;

private:
    /// Does the work, which adds about `bytes` to the files, unless they are gone or now have to go.
    void attempt(size_t bytes, const std::function<void()>& work);
    bool has_room_for(size_t bytes);
    void let_go();
    ResultsFile& results_file();
    const std::vector<std::unique_ptr<Exporter>>& exporters();
    void add_to_file(const std::function<void(ResultsFile&)>& add);
    void export_frame(Exporter& exporter, const FrameResult& result);

    Writer& writer_;
    const HeaderPtr header_;
    const LayoutPtr layout_;
    const std::string settings_json_;
    const Listener listener_;
    ExpendableFiles expendable_;
    std::optional<ResultsFile> results_;
    std::vector<std::unique_ptr<Exporter>> exporters_;
    size_t allowance_bytes_ = 0;  // that may be added before the free space is looked at again
    bool gone_ = false;
    std::atomic<bool> failed_ = false;
};

}  // namespace beambroker
