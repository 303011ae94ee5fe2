#pragma once

#include <mutex>

#include "analysis/technique.hpp"
#include "config/overrides.hpp"

namespace beambroker {

/// Gives headers what the settings say. It remembers the last mask, so that a series like the one before shares it.
class Overrides {
public:
    /// This one is quick.
    static SeriesHeader without_mask(const Settings& settings, SeriesHeader header) {
        for (const TechniquePtr& technique : techniques_of(settings).all()) technique->adjust_header(settings, header);
        apply_overrides(settings, header);
        return header;
    }

    HeaderPtr with_mask(const Settings& settings, const SeriesHeader& announced) {
        SeriesHeader header = without_mask(settings, announced);
        const std::lock_guard lock{mutex_};
        last_mask_ = merge_mask(settings, header, last_mask_);
        return std::make_shared<const SeriesHeader>(std::move(header));
    }

private:
    std::mutex mutex_;
    MergedMaskPtr last_mask_;
};

/// The header of a series, with what its first frame has shown.
inline SeriesHeader with_negative_marks(SeriesHeader header, const NegativeMarks& marks) {
    header.leave_out(marks);
    return header;
}

}  // namespace beambroker
