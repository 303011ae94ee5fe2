#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/frame.hpp"
#include "core/frame_links.hpp"
#include "core/geometry.hpp"
#include "core/jungfrau.hpp"
#include "core/pixels.hpp"
#include "core/time.hpp"

namespace beambroker {

constexpr uint32_t max_image_side = 65535;
constexpr size_t max_image_pixels = size_t{1} << 28;
constexpr uint64_t max_frames_per_series = 100'000'000;
constexpr size_t max_channels = 16;
/// Of a start message's masks, flat fields and tables together, once they are decompressed.
constexpr size_t max_header_array_bytes = 2'000'000'000;

/// Throws unless an image of this size is within the limits above.
void check_image_size(uint64_t width, uint64_t height);

struct Channel {
    std::string name;
    std::optional<double> threshold_eV;
    SharedArray<uint32_t> mask;  ///< [y, x], or null
    SharedArray<float> flatfield;
};

/// As in NeXus, the upper half of a mask value only informs.
constexpr bool is_masked(uint32_t mask_value) {
    return (mask_value & 0xFFFF) != 0;
}

struct GoniometerAxis {
    std::string name;
    Vec3 direction{-1, 0, 0};
    double start_deg = 0;
    double increment_deg = 0;  ///< how far it turns during a frame
    /// Where each frame begins and ends. Both are empty if the two numbers above say it all. NaN is not known.
    std::vector<double> starts_deg;
    std::vector<double> ends_deg;

    /// Where the frame begins.
    double angle_deg(uint64_t frame) const;
    double end_deg(uint64_t frame) const;
    /// Whether each frame lies where `start_deg` and `increment_deg` put it, to within a tenth of a step.
    bool is_even() const;
};

/// What a series' pixels hold. The numbers are stored in journals.
enum class PixelValues : uint8_t {
    counts = 0,
    raw_words = 1,  ///< a JUNGFRAU's
    photons = 2,    ///< converted from such words
};

/// As files and streams spell it.
const char* name_of(PixelValues values);
/// A name that is not known is taken for `counts`.
PixelValues pixel_values_named(std::string_view name);

class ScanPlan;
using ScanPlanPtr = std::shared_ptr<const ScanPlan>;

/// All that is known of a series at its start.
struct SeriesHeader {
    SeriesKey key;
    std::string name;              ///< what its files should be called; empty to name them by its id
    Date start_date;               ///< unless its frames give a `series_date`
    std::optional<Date> arm_date;  ///< only if the sender stated it
    std::optional<uint64_t> frame_count;

    uint32_t width = 0;  ///< 0 in a start message that leaves the size to the first image
    uint32_t height = 0;
    std::optional<PixelType> pixel_type;  ///< older detectors tell it only with the first image
    PixelLimits limits;
    std::vector<Channel> channels;  ///< at least one
    SharedArray<uint32_t> countrate_table;
    SharedArray<float> countrate_pairs;  ///< Stream V1's form of it, [n, 2]

    Geometry geometry;
    std::vector<GoniometerAxis> goniometer;  ///< from the floor to the sample
    ScanPlanPtr scan_plan;                   ///< or null
    bool nxtomo = false;                     ///< its master follows NXtomo even without a plan or image keys
    bool from_camera = false;                ///< it came in a camera's protocol, which describes no detector
    std::optional<double> count_time_s;
    std::optional<double> frame_time_s;
    bool clock_has_offset = false;  ///< the frames' start times count from some moment before the series

    std::string detector_description;
    std::string detector_serial_number;
    std::string sensor_material;
    std::optional<double> sensor_thickness_m;
    std::optional<bool> pixel_mask_applied;
    std::optional<bool> flatfield_applied;
    std::optional<bool> countrate_correction_applied;
    std::optional<bool> virtual_pixel_interpolation_applied;

    std::string sample_name;
    std::string sample_description;
    std::optional<double> sample_temperature_K;
    std::string instrument_name;
    std::string source_name;
    std::string user_data_json;
    std::string metadata_json;          ///< from the scan system
    std::string other_fields_json;      ///< fields of the start message that have no place above
    std::string other_end_fields_json;  ///< and of the end message, once that is known

    std::vector<std::string> warnings;
    std::optional<FrameLinks> links;  ///< if its pixels are to stay in the files that they come from
    PixelValues values = PixelValues::counts;
    jungfrau::Calibration calibration;  ///< of raw words

    size_t pixel_count() const { return size_t{width} * height; }
    /// The memory that its arrays and texts hold.
    size_t footprint() const;
    void leave_out(const NegativeMarks& marks);
};

using HeaderPtr = std::shared_ptr<const SeriesHeader>;

/// How many of the goniometer's axes turn during a frame: none, one, or more. It is `uneven` if one does, but the
/// frames are not one rotation in even steps.
enum class Motion { stills, rotation, several_axes, uneven };

Motion motion_of(const SeriesHeader& header);

/// The axis that turns in a rotation series, in the NeXus frame with every other axis at its setting.
struct Scan {
    Vec3 axis;
    double start_rad = 0;
    double increment_rad = 0;

    /// Frame i lasts from i to i + 1.
    double angle_rad(double frame) const { return start_rad + increment_rad * frame; }

    bool operator==(const Scan&) const = default;
};

/// Of the first axis that turns.
Scan scan_of(const SeriesHeader& header);

}  // namespace beambroker
