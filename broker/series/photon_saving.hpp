#pragma once

#include <functional>
#include <list>
#include <optional>

#include "config/settings.hpp"
#include "core/byte_budget.hpp"
#include "core/series.hpp"

namespace beambroker {

/// With `jungfrau.save` at `photons`, a raw series is converted on its way in, and the rest of the daemon never sees
/// its words.
class PhotonSaving {
public:
    /// Makes the header that of photons if it can be, and otherwise warns that the words are saved.
    /// That needs every frame to pass through this process `after_its_start`.
    void open(const Settings& settings, SeriesHeader& header, bool after_its_start);
    /// Forgets the series for which this is true.
    void forget(const std::function<bool(const SeriesKey&)>& is_over);
    /// If that series is converted.
    std::optional<jungfrau::Calibration> calibration_of(const SeriesKey& key) const;

    /// One that cannot be converted gets a defect, and so is kept aside as it came.
    static void convert(Frame& frame, const jungfrau::Calibration& calibration, ByteBudget& budget);

private:
    std::list<std::pair<SeriesKey, jungfrau::Calibration>> series_;
};

}  // namespace beambroker
