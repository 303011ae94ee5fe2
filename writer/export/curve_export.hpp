#pragma once

#include "writer/exporter.hpp"

namespace beambroker {

/// Writes a series' average small-angle curve as NXcanSAS and as three columns of text, and its further curves as text.
class CurveExport final : public Exporter {
public:
    explicit CurveExport(Series series) : series_{std::move(series)} {}

    std::vector<std::string> close(const Closed& results) override;

private:
    Series series_;
};

}  // namespace beambroker
