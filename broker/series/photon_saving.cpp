#include "broker/series/photon_saving.hpp"

#include <thread>

#include "broker/executor/overrides.hpp"
#include "core/error.hpp"
#include "core/photons.hpp"

namespace beambroker {
namespace {

/// The pedestal that tells of them is not kept with the photons.
void mask_bad_pixels(SeriesHeader& header) {
    SharedArray<uint32_t>& own = header.channels.front().mask;
    std::vector<uint32_t> mask = own ? *own : std::vector<uint32_t>(header.pixel_count());
    for (size_t pixel = 0; pixel < mask.size(); ++pixel)
        mask[pixel] |= std::isfinite((*header.calibration.pedestal_ADU)[pixel]) ? 0 : jungfrau::bad_pixel_bit;
    own = share(std::move(mask));
}

}  // namespace

void PhotonSaving::open(const Settings& settings, SeriesHeader& header, bool after_its_start) {
    series_.remove_if([&](const auto& series) { return series.first == header.key; });
    if (header.values != PixelValues::raw_words || !settings.jungfrau.saves_photons || header.links) return;
    const jungfrau::Calibration calibration = Overrides::without_mask(settings, header).calibration;
    if (calibration.defect() || !after_its_start) {
        header.warnings.push_back(
            fmt::format("its raw words are saved, since {}",
                        after_its_start ? "they cannot be converted"
                                        : "only a single rank saves photons, from files or with the protocol sls"));
        return;
    }
    series_.emplace_back(header.key, calibration);
    header.calibration = calibration;
    mask_bad_pixels(header);
    header = in_photons(std::move(header));
}

void PhotonSaving::forget(const std::function<bool(const SeriesKey&)>& is_over) {
    series_.remove_if([&](const auto& series) { return is_over(series.first); });
}

std::optional<jungfrau::Calibration> PhotonSaving::calibration_of(const SeriesKey& key) const {
    const auto found = std::ranges::find_if(series_, [&](const auto& series) { return series.first == key; });
    return found == series_.end() ? std::nullopt : std::optional{found->second};
}

void PhotonSaving::convert(Frame& frame, const jungfrau::Calibration& calibration, ByteBudget& budget) try {
    if (!frame.defect.empty() || frame.images.empty()) return;
    if (jungfrau::FrameNotes::in(frame.user_data_json).other_storage_cell)
        fail("its storage cell or gain mode has no pedestal");
    EncodedImage& image = frame.images.front();
    image = in_photons(image, frame.user_data_json, calibration, std::thread::hardware_concurrency());
    image.chunk = budget.charge_more(image.chunk, image.chunk.size());
} catch (const std::runtime_error& error) {
    frame.defect = error.what();
}

}  // namespace beambroker
