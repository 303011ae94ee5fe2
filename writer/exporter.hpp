#pragma once

#include <span>

#include "core/non_copyable.hpp"
#include "core/results.hpp"
#include "core/series.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

/// Writes a series' results in another program's format, if it has those that the format needs. The results file has
/// them too, so a failure is only a warning, and nothing throws. One thread at a time uses it.
class Exporter : public Interface {
public:
    struct Series {
        SeriesPaths paths;
        HeaderPtr header;
        std::string settings_json;
    };
    /// What there is once the results file is closed.
    struct Closed {
        uint64_t rows;
        std::vector<std::string> groups;  ///< of that file, which are none if it is gone
        std::span<const SeriesResult> of_series;

        /// Or null.
        const SeriesResult* find(std::string_view path) const {
            const auto found = std::ranges::find(of_series, path, &SeriesResult::path);
            return found == of_series.end() ? nullptr : &*found;
        }
        /// Throws if there is none.
        const SeriesResult& at(std::string_view path) const;
    };

    /// The file that grows as the series runs, if there is one.
    virtual Path path() const { return {}; }
    virtual uint64_t size() const { return 0; }
    virtual void add(const FrameResult& /*result*/) {}
    /// Waits until the disk holds its files, and gives the warnings.
    virtual std::vector<std::string> close(const Closed& results) = 0;
};

/// One for each format. export/ has them.
std::vector<std::unique_ptr<Exporter>> make_exporters(const Exporter::Series& series);
/// Removes what one of them has begun for that series and left growing, but no other program's file of the same name.
void remove_unfinished_exports(const SeriesPaths& paths);

}  // namespace beambroker
