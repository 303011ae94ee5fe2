#pragma once

#include "writer/exporter.hpp"

namespace beambroker {

/// The panels' refined positions, as a CrystFEL geometry file.
class GeometryExport final : public Exporter {
public:
    explicit GeometryExport(Series series) : series_{std::move(series)} {}

    std::vector<std::string> close(const Closed& results) override;

private:
    Series series_;
};

}  // namespace beambroker
