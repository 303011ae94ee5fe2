#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "core/expendable_files.hpp"
#include "core/pending_work.hpp"
#include "core/problems.hpp"
#include "writer/disk_watch.hpp"
#include "writer/exporter.hpp"
#include "writer/results_file.hpp"
#include "writer/write_back.hpp"

namespace beambroker {

/// The thread that writes results, which all series share.
struct ResultsWriter {
    static constexpr size_t queue_bytes = 128'000'000;

    Problems& problems;
    DiskWatch watch;
    WriteBack write_back;
    TaskThread thread{"write-results", queue_bytes};
};

/// The files that hold a series' results. They can be made again from the frames, so they give way to them: if they
/// would leave little room on the disk, or if any write finds none, they are removed. So they are after any other
/// failure, since an HDF5 file cannot be trusted then. Nothing here throws, and any thread may call any member.
class SeriesResults : NonCopyable {
public:
    struct Listener {
        std::function<std::optional<SeriesPaths>()> paths;  ///< it may wait; it gives nothing if the series has none
        std::function<void(const Path&)> created;
        std::function<void(const std::string& error)> failed;  ///< for another reason than lack of space
    };

    SeriesResults(ResultsWriter& writer, HeaderPtr header, LayoutPtr layout, std::string settings_json,
                  Listener listener);
    ~SeriesResults() { tasks_.wait(); }

    // These three wait while the queue is full.
    void add(const ResultPtr& result);
    /// Reflections of a rotation series that have all their parts.
    void add(std::vector<Reflection> sums);
    /// Further columns for frames.
    void amend(std::vector<ResultPtr> rows);
    /// Has the results so far written before anything that follows.
    void flush() {
        post(0, [this] { add_to_file(&ResultsFile::write_batch); });
    }

    /// After the last of those: adds the results of the series as a whole, and writes the exports. Gives the groups
    /// that the master may link to.
    std::vector<std::string> close(uint64_t rows, SeriesReport& report, const std::vector<SeriesResult>& of_series);

    /// A further file that gives way with these. Throws if it cannot be opened.
    void include(const Path& path);
    /// They give way now.
    void discard() { expendable_.remove(); }
    bool discarded() const { return expendable_.removed() && !failed_; }

private:
    /// Has the writer's thread attempt it.
    void post(size_t bytes, std::function<void()> work);
    /// Does the work, which adds about `bytes` to the files, unless they are gone or now have to go.
    void attempt(size_t bytes, const std::function<void()>& work);
    bool has_room_for(size_t bytes);
    void let_go();
    ResultsFile& results_file();
    const std::vector<std::unique_ptr<Exporter>>& exporters();
    void add_to_file(const std::function<void(ResultsFile&)>& add);
    void export_frame(Exporter& exporter, const FrameResult& result);

    ResultsWriter& writer_;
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
    PendingWork tasks_;
};

}  // namespace beambroker
