#pragma once

#include "writer/exporter.hpp"

namespace beambroker {

/// The merged reflections as MTZ and as mmCIF, and those of each label too.
class MergedExport final : public Exporter {
public:
    explicit MergedExport(SeriesPaths paths) : paths_{std::move(paths)} {}

    std::vector<std::string> close(const Closed& results) override;
    const std::vector<Path>& written() const { return written_; }

private:
    SeriesPaths paths_;
    std::vector<Path> written_;
};

}  // namespace beambroker
