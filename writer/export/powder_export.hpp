#pragma once

#include "writer/exporter.hpp"

namespace beambroker {

/// Writes the geometry that a calibrant gave as a PONI file, and profiles as columns of 2θ, intensity and error.
class PowderExport final : public Exporter {
public:
    explicit PowderExport(Series series) : series_{std::move(series)} {}

    std::vector<std::string> close(const Closed& results) override;

private:
    void write_profiles(bool of_each_frame) const;

    Series series_;
};

}  // namespace beambroker
