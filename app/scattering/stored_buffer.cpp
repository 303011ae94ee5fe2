#include "app/scattering/stored_buffer.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "hdf5/reader.hpp"
#include "input/curves/curve_file.hpp"
#include "writer/series_paths.hpp"

namespace beambroker::saxs {
namespace {

/// Empty if the dataset has no such row.
std::vector<double> stored_row(const h5::Reader& file, const std::string& path, hsize_t row) {
    const h5::Dims dims = file.is_dataset(path) ? file.dims(path) : h5::Dims{};
    if (dims.size() != 2 || row >= dims[0]) return {};
    std::vector<double> values(dims[1]);
    const h5::Id place = h5::select(h5::make_space(dims), {row, 0}, {1, dims[1]});
    h5::check(H5Dread(file.open_dataset(path), h5::type_of<double>(), h5::make_space({dims[1]}), place, H5P_DEFAULT,
                      values.data()),
              "read " + path);
    return values;
}

/// What was taken from the first frame that has a curve, with the rounding as its error. Empty if that is not known.
Curve subtracted_in(const Path& master) {
    const h5::Lock lock;
    const h5::Reader file{master};
    if (file.text("/entry/saxs/buffer").empty()) return {};
    const std::vector<int32_t> status = file.values<int32_t>("/entry/saxs/status");
    const std::vector<double> divisors = file.values<double>("/entry/saxs/divisor");
    const auto row = static_cast<size_t>(std::ranges::find(status, 0) - status.begin());
    const std::vector<double> profile = stored_row(file, "/entry/azint/I", row);
    const std::vector<double> rest = stored_row(file, "/entry/saxs/I", row);
    Curve curve{file.values<double>("/entry/saxs/q")};
    if (row >= divisors.size() || profile.size() != curve.size() || rest.size() != curve.size()) return {};
    for (size_t i = 0; i < curve.size(); ++i) {
        curve.intensity.push_back(profile[i] / divisors[row] - rest[i]);
        curve.error.push_back(1e-6 * (std::abs(profile[i] / divisors[row]) + std::abs(rest[i])));
    }
    return curve.only([&](size_t i) { return std::isfinite(curve.intensity[i]); });
}

bool holds_curve(const Path& path, const Curve& wanted) try {
    const Curve curve = read_curve_file(path).curve;
    for (size_t i = 0; i < wanted.size(); ++i) {
        const auto distance = [&](double q) { return std::abs(q - wanted.qx[i]); };
        const auto point = static_cast<size_t>(std::ranges::min_element(curve.qx, {}, distance) - curve.qx.begin());
        if (point == curve.size() || !(std::abs(curve.intensity[point] - wanted.intensity[i]) <= wanted.error[i]))
            return false;
    }
    return true;
} catch (const Error&) {
    return false;
}

/// The data directory may have been moved, and is one of the folders above the master.
std::vector<Path> files_named(const Path& master, const std::string& name) {
    std::vector<Path> files;
    const auto add = [&](const Path& path) {
        std::error_code error;
        const Path file = std::filesystem::canonical(path, error);
        if (std::filesystem::is_regular_file(file, error) && std::ranges::count(files, file) == 0)
            files.push_back(file);
    };
    for (Path folder = master; folder.has_relative_path();) {
        folder = folder.parent_path();
        add(SeriesPaths{folder, name}.cansas());
    }
    add(name);
    return files;
}

std::set<Path> curves_beside(const Path& master) {
    std::set<Path> files;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator{master.parent_path(), error}) {
        const std::string file = entry.path().filename();
        if (file.ends_with("_cansas.h5") || file.ends_with("_curve.dat")) files.insert(entry.path());
    }
    return files;
}

}  // namespace

Path find_stored_buffer(const Path& master, const std::string& name) {
    const Path whole = std::filesystem::absolute(master).lexically_normal();
    std::vector<Path> files = files_named(whole, name);
    const Curve subtracted = subtracted_in(master);
    if (subtracted.size() == 0 && files.size() == 1) return files.front();
    if (subtracted.size() > 0) {
        // A buffer that had no name is known by its run id, which its files do not bear.
        std::ranges::copy(curves_beside(whole), std::back_inserter(files));
        const auto found = std::ranges::find_if(files, [&](const Path& file) { return holds_curve(file, subtracted); });
        if (found != files.end()) return *found;
    }
    fail("{} was recorded with the buffer \"{}\", {}", master.string(), printable(name, 400),
         subtracted.size() > 0 ? "but no file in or above its folder has the curve that was subtracted"
                               : "but has no curves that tell which file that is");
}

}  // namespace beambroker::saxs
