#pragma once

#include "writer/exporter.hpp"

namespace beambroker {

/// Writes a series' tomographic slices as TIFF files of floats, if it asks for that.
class SliceExport final : public Exporter {
public:
    explicit SliceExport(SeriesPaths paths) : paths_{std::move(paths)} {}

    std::vector<std::string> close(const Closed& results) override;

private:
    SeriesPaths paths_;
};

}  // namespace beambroker
