#pragma once

#include "analysis/tomography/slab.hpp"
#include "input/files/row_reader.hpp"

namespace beambroker::tomography {

/// Makes a scan of a source's frames.
class ScanFiles {
public:
    /// If the frames are `sinograms`, each is one detector row, and has the projections as its own rows. `range_deg` is
    /// from the first projection to the one after the last, and takes the place of the files' angles.
    ScanFiles(FrameSource& source, const beambroker::Settings& settings, bool sinograms,
              const ScanPlanPtr& plan_of_sinograms, std::optional<double> range_deg);

    const StoredScan& scan() const { return scan_; }
    const std::vector<std::string>& warnings() const { return warnings_; }

private:
    void read_sinograms(const StoredScan::Block& block, uint8_t* pixels);

    RowReader reader_;
    StoredScan scan_;
    std::vector<uint64_t> ids_;  // of the scan's frames
    uint32_t sinogram_rows_ = 0;
    std::vector<std::string> warnings_;
};

}  // namespace beambroker::tomography
