#include "writer/export/powder_export.hpp"

#include "core/error.hpp"
#include "hdf5/reader.hpp"

namespace beambroker {
namespace {

constexpr hsize_t most_xye_files = 100'000;

/// With no heading, since the programs that read it do not agree on what a remark looks like. Bins without a
/// pixel are left out. One without a count gets the least error of the others, for a fit divides by it.
std::string xye_of(std::span<const double> two_theta_deg, std::span<const double> intensity,
                   std::span<const double> error) {
    double least = INFINITY;
    for (const double one : error) least = one > 0 ? std::min(least, one) : least;
    std::string text;
    for (size_t bin = 0; bin < two_theta_deg.size(); ++bin) {
        if (std::isfinite(two_theta_deg[bin] + intensity[bin] + least))
            text += fmt::format("{:.6f} {:.7g} {:.5g}\n", two_theta_deg[bin], intensity[bin],
                                error[bin] > 0 ? error[bin] : least);
    }
    return text;
}

void write_new(const Path& path, const std::string& text, const FileAccess& access) {
    if (name_taken(path)) fail("its name is taken");
    replace_file(path, bytes_of(text), access);
}

}  // namespace

void PowderExport::write_profiles(bool of_each_frame) const {
    const SeriesPaths& paths = series_.paths;
    std::optional<h5::Lock> lock{std::in_place};
    const h5::Reader file{paths.results()};
    // The file is closed with the lock held, whatever happens.
    const auto relock = [&](void* /*unused*/) { lock.emplace(); };
    const std::unique_ptr<void, decltype(relock)> at_the_end{&lock, relock};
    if (!file.is_dataset("/entry/azint/I")) fail("the series has no profile");
    std::vector<double> two_theta_deg = file.values<double>("/entry/azint/q");
    for (double& value : two_theta_deg)
        value = degrees(2 * std::asin(value / (2 * reciprocal_of(series_.header->geometry.wavelength_A))));
    const hsize_t frames = file.dims("/entry/azint/I").front();
    const size_t bins = two_theta_deg.size();
    lock.reset();
    constexpr hsize_t at_once = 256;
    const auto rows_from = [&](const char* path, hsize_t first) {
        const h5::Lock again;
        const hsize_t count = std::min(at_once, frames - first);
        std::vector<double> values(count * bins);
        h5::read_block(file.open_dataset(path), {first, 0}, {count, bins}, h5::type_of<double>(), values.data(),
                       "read the profiles");
        return values;
    };
    if (of_each_frame && frames <= most_xye_files) make_subdirectory(paths.xye_folder(), paths.access);
    std::vector<double> sums(bins), variances(bins), counts(bins);
    std::vector<double> intensities, errors;
    for (hsize_t frame = 0; frame < frames; ++frame) {
        if (frame % at_once == 0) {
            intensities = rows_from("/entry/azint/I", frame);
            errors = rows_from("/entry/azint/I_errors", frame);
        }
        const auto intensity = std::span{intensities}.subspan(frame % at_once * bins, bins);
        const auto error = std::span{errors}.subspan(frame % at_once * bins, bins);
        for (size_t bin = 0; bin < bins; ++bin) {
            if (!std::isfinite(intensity[bin])) continue;
            sums[bin] += intensity[bin], variances[bin] += error[bin] * error[bin], ++counts[bin];
        }
        const std::string text =
            of_each_frame && frames <= most_xye_files ? xye_of(two_theta_deg, intensity, error) : "";
        if (!text.empty())
            File::create(paths.xye_folder() / fmt::format("{}_{:06}.xye", paths.name, frame), paths.access)
                .write_at(0, bytes_of(text));
    }
    for (size_t bin = 0; bin < bins; ++bin)
        sums[bin] /= counts[bin], variances[bin] = std::sqrt(variances[bin]) / counts[bin];
    write_new(paths.xye(), xye_of(two_theta_deg, sums, variances), paths.access);
    if (of_each_frame && frames > most_xye_files)
        fail("only the mean is, for there are more than {} frames", most_xye_files);
}

std::vector<std::string> PowderExport::close(const Closed& results) {
    std::vector<std::string> warnings;
    const auto attempt = [&](const char* what, const auto& write) {
        try {
            write();
        } catch (const std::exception& error) {
            warnings.push_back(fmt::format("{} not written: {}", what, error.what()));
        }
    };
    if (const SeriesResult* poni = results.find("/entry/powder/poni"))
        attempt("the PONI file was",
                [&] { write_new(series_.paths.poni(), std::get<std::string>(poni->values), series_.paths.access); });
    if (const SeriesResult* wanted = results.find("/entry/powder/xye"))
        attempt("the .xye files were", [&] { write_profiles(wanted->numbers().front() > 1); });
    return warnings;
}

}  // namespace beambroker
