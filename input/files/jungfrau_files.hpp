#pragma once

#include "config/settings.hpp"
#include "core/series.hpp"

namespace beambroker::jungfrau {

/// A module's gains in ADU/keV, as PSI gives them: planes of doubles for G0, G1 and G2, and perhaps one for HG0.
std::vector<float> parse_gain_file(ByteSpan bytes);

/// The gains and the pedestal that the settings name, as they were at the start.
class CalibrationFiles {
public:
    /// It does not throw: raw frames are worth saving without them.
    explicit CalibrationFiles(const JungfrauSettings& settings);

    /// Why they cannot be used, or empty.
    const std::string& fault() const { return fault_; }
    const SharedArray<float>& pedestal() const { return pedestal_; }
    /// If its file says.
    std::optional<bool> pedestal_has_high_gain() const { return pedestal_has_high_gain_; }

    /// Gives a raw series their calibration, and its chips' places if it has one module. With gain files, any frames
    /// that have the shape of raw modules are taken for such. `is_live` if a pedestal that it has is newer than the
    /// file's.
    void apply(SeriesHeader& header, bool is_live) const;

private:
    void read_gains(const std::vector<std::string>& files);
    void read_pedestal(const std::string& path);
    /// A live series that `was_raw` has been through the joiner, which gives it the file's pedestal if that fits.
    void add_arrays(SeriesHeader& header, bool is_live, bool was_raw) const;

    bool has_gain_files_;
    SharedArray<float> gain_;
    SharedArray<float> high_gain_;  // null unless all files have it
    SharedArray<float> pedestal_;
    std::optional<bool> pedestal_has_high_gain_;
    std::string fault_;
};

}  // namespace beambroker::jungfrau
