#include "input/files/jungfrau_files.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "hdf5/reader.hpp"

namespace beambroker::jungfrau {
namespace {

constexpr size_t plane_bytes = module_pixels * sizeof(double);

void check_gain_size(uint64_t bytes) {
    if (bytes == gains * plane_bytes || bytes == (gains + 1) * plane_bytes) return;
    fail("it has {} bytes, but a module's gains have {}, or {} with the high gain", bytes, gains * plane_bytes,
         (gains + 1) * plane_bytes);
}

/// A master's mask has the pixels that its calibration and settings left out. Others may be in force now.
void clear_implied_mask(SeriesHeader& header) {
    SharedArray<uint32_t>& stored = header.channels.front().mask;
    if (!stored) return;
    const SharedArray<float>& pedestal = header.calibration.pedestal_ADU;
    std::vector<uint32_t> mask = *stored;
    for (size_t pixel = 0; pixel < mask.size(); ++pixel) {
        if ((mask[pixel] & double_pixel_bit) != 0 || (pedestal && !std::isfinite((*pedestal)[pixel])))
            mask[pixel] &= ~(double_pixel_bit | bad_pixel_bit);
    }
    stored = share(std::move(mask));
}

/// The array of one module tells where its chips are, but not that of several.
void place_lone_module(SeriesHeader& header) {
    Geometry& geometry = header.geometry;
    if (!geometry.panels.empty() || geometry.layout != PixelLayout::flat) return;
    const PixelPosition center = geometry.beam_center();
    const double distance_m = geometry.distance_m();
    geometry.pixel_x_m = geometry.pixel_y_m = pixel_m;
    geometry.place(center, distance_m);
    if (header.height == module_height) {
        place_chips(geometry, 1);
    } else {
        geometry.layout = PixelLayout::separate_modules;
    }
}

}  // namespace

std::vector<float> parse_gain_file(ByteSpan bytes) {
    check_gain_size(bytes.size());
    std::vector<float> values(bytes.size() / sizeof(double));
    size_t credible = 0;
    for (size_t i = 0; i < values.size(); ++i) {
        const auto value = load_little_endian<double>(&bytes[i * sizeof(double)]);
        const bool is_credible = std::abs(value) > 1e-4 && std::abs(value) < 1e4;
        values[i] = is_credible ? static_cast<float>(value) : NAN;
        credible += is_credible ? 1 : 0;
    }
    if (credible < module_pixels / 2) fail("its numbers are not gains in ADU/keV, as little-endian doubles");
    return values;
}

CalibrationFiles::CalibrationFiles(const JungfrauSettings& settings) : has_gain_files_{!settings.gain_files.empty()} {
    const auto attempt = [&](const char* key, const auto& read) {
        try {
            with_context(key, read);
        } catch (const Error& error) {
            fault_ = error.what();
        }
    };
    if (settings.pedestal_file) attempt("jungfrau.pedestal_file", [&] { read_pedestal(*settings.pedestal_file); });
    if (has_gain_files_) attempt("jungfrau.gain_files", [&] { read_gains(settings.gain_files); });
}

void CalibrationFiles::read_pedestal(const std::string& path) {
    const h5::Lock lock;
    const h5::Reader file{path};
    if (!file.is_dataset("/pedestal")) fail("{} has no dataset /pedestal", path);
    const h5::Dims dims = file.dims("/pedestal");
    if (dims.size() != 3 || dims[0] != gains || dims[2] != module_width || dims[1] == 0 ||
        dims[1] % module_height != 0 || dims[1] > max_image_side)
        fail("/pedestal in {} must have the shape [3, {} for each module, {}]", path, module_height, module_width);
    if (const auto stated = file.number("/entry/instrument/detector/calibration/high_gain"))
        pedestal_has_high_gain_ = *stated != 0;
    pedestal_ = share(file.values<float>("/pedestal"));
}

void CalibrationFiles::read_gains(const std::vector<std::string>& files) {
    const size_t pixels = files.size() * module_pixels;
    std::vector<float> usual(gains * pixels);
    std::vector<float> high;
    for (size_t module = 0; module < files.size(); ++module) {
        const File file = File::open_for_reading(files[module]);
        const std::vector<float> planes = with_context(files[module], [&] {
            check_gain_size(file.size());
            return parse_gain_file(file.read_to_end());
        });
        for (size_t gain = 0; gain < gains; ++gain)
            std::copy_n(&planes[gain * module_pixels], module_pixels, &usual[gain * pixels + module * module_pixels]);
        high.insert(high.end(), planes.begin() + gains * module_pixels, planes.end());
    }
    if (high.size() == pixels) {
        high.insert(high.end(), usual.begin() + static_cast<std::ptrdiff_t>(pixels), usual.end());
        high_gain_ = share(std::move(high));
    }
    gain_ = share(std::move(usual));
}

void CalibrationFiles::add_arrays(SeriesHeader& header, bool is_live, bool was_raw) const {
    Calibration& calibration = header.calibration;
    const size_t modules = header.height / module_height;
    const auto modules_in = [](const SharedArray<float>& planes) { return planes->size() / gains / module_pixels; };
    if (pedestal_ && !(is_live && calibration.pedestal_ADU)) {
        if (modules_in(pedestal_) != modules) {
            calibration.fault = fmt::format("jungfrau.pedestal_file is for {} rows, but the frames have {}",
                                            modules_in(pedestal_) * module_height, header.height);
        } else if (pedestal_has_high_gain_.value_or(calibration.high_gain) != calibration.high_gain) {
            calibration.fault = fmt::format("the frames are {}in high gain, unlike jungfrau.pedestal_file",
                                            calibration.high_gain ? "" : "not ");
        } else if (!is_live || !was_raw) {
            // The drifts that a stored series has noted count from its own.
            calibration.follows_drift = calibration.follows_drift && same_values(calibration.pedestal_ADU, pedestal_);
            calibration.pedestal_ADU = pedestal_;
        }
    }
    if (gain_ && modules_in(gain_) != modules) {
        calibration.fault =
            fmt::format("jungfrau.gain_files names {}, but the frames have {} modules", modules_in(gain_), modules);
    } else if (gain_ && calibration.high_gain && !high_gain_) {
        calibration.fault = "the detector is in high gain, for which a file of jungfrau.gain_files has no fourth plane";
    } else if (gain_) {
        calibration.gain_ADU_per_keV = calibration.high_gain ? high_gain_ : gain_;
    }
    // A dark run makes up for a pedestal file that could not be read.
    if (!fault_.empty() && ((has_gain_files_ && !gain_) || !calibration.pedestal_ADU || !is_live))
        calibration.fault = fault_;
}

void CalibrationFiles::apply(SeriesHeader& header, bool is_live) const {
    const bool was_raw = header.values == PixelValues::raw_words;
    const bool fits = is_stack_of_modules(header.width, header.height) && header.pixel_type == PixelType::uint16;
    if (header.values == PixelValues::counts && has_gain_files_ && fits) header.values = PixelValues::raw_words;
    if (header.values == PixelValues::counts && has_gain_files_) {
        header.warnings.push_back(
            fmt::format("jungfrau.gain_files is not used: raw modules are {} pixels wide and {} high, one below the "
                        "other, in uint16",
                        module_width, module_height));
    }
    if (header.values != PixelValues::raw_words) return;
    header.limits = {.saturation = most_photons};
    if (was_raw) clear_implied_mask(header);
    add_arrays(header, is_live, was_raw);
    place_lone_module(header);
}

}  // namespace beambroker::jungfrau
