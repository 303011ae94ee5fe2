#include "writer/reflection_table.hpp"

#include <algorithm>
#include <bit>
#include <variant>

#include "core/error.hpp"

namespace beambroker {
namespace {

/// A chunk of every field, and the rows that it is made from, stay in a core's cache.
constexpr hsize_t chunk_rows = 8192;

using Derived = float (*)(const Reflection&);

struct Field {
    const char* name;
    std::variant<int32_t Reflection::*, uint32_t Reflection::*, float Reflection::*, double Reflection::*, Derived>
        source;
    std::string unit;
    std::string description;
    const char* substitute = nullptr;  ///< is read in its place from a file that lacks it
};

const std::vector<Field>& reflection_fields() {
    using R = Reflection;
    static const std::vector<Field> table{
        {"h", &R::h, "", "Miller index, on the axes of its lattice"},
        {"k", &R::k, "", "Miller index, on the axes of its lattice"},
        {"l", &R::l, "", "Miller index, on the axes of its lattice"},
        {"id", &R::crystal, "", "which of its frame's lattices, from 0"},
        {"flags", &R::flags, "",
         fmt::format(
             "bit {} predicted, {} integrated by summation, {} by profile fitting, {} overloaded, {} in an ice ring",
             std::countr_zero(R::predicted), std::countr_zero(R::integrated), std::countr_zero(R::profile_fitted),
             std::countr_zero(R::overloaded), std::countr_zero(R::in_ice_ring))},
        {"d", &R::d_A, "angstrom", "resolution"},
        {"int_sum", &R::intensity, "counts", "summed intensity less its background, with no correction"},
        {"int_sum_var", &R::variance, "counts^2", "variance of int_sum"},
        {"int_prf", &R::fitted, "counts", "profile-fitted intensity, with no correction", "int_sum"},
        {"int_prf_var", &R::fitted_variance, "counts^2", "variance of int_prf", "int_sum_var"},
        {"background_mean", &R::background, "counts", "for each pixel and frame"},
        {"partiality", &R::partiality, "",
         "in a sweep, the share that is in the sum; for a still, the relative height"},
        {"lorentz", &R::lorentz, "", "the Lorentz factor, to which int_sum is in proportion"},
        {"polarization", &R::polarization, "", "the polarisation factor, to which int_sum is in proportion"},
        {"lp", lp_correction, "", "1 / (lorentz * polarization), by which int_sum is to be multiplied"},
        {"predicted_px_x", &R::x_px, "pixel", "from the outer corner of the first pixel"},
        {"predicted_px_y", &R::y_px, "pixel", "from the outer corner of the first pixel"},
        {"predicted_frame", &R::frame, "", "a still's row; in a sweep, frame i lasts from i to i + 1"},
        {"first_frame", &R::first_frame, "", "the first frame that is in the sum, from 0"},
        {"last_frame", &R::last_frame, "", "the last frame that is in the sum"},
    };
    return table;
}

template <class Source>
using ValueOf = std::remove_cvref_t<std::invoke_result_t<Source, const Reflection&>>;

std::string path_of(const char* field) {
    return fmt::format("/entry/{}/{}", ReflectionTable::group, field);
}

void read_field(const Field& field, hid_t dataset, hsize_t first_row, std::span<Reflection> rows) {
    const auto read = [&]<class Source>(Source source) {
        if constexpr (std::is_member_pointer_v<Source>) {
            std::vector<ValueOf<Source>> values(rows.size());
            h5::read_block(dataset, {first_row}, {rows.size()}, h5::type_of<ValueOf<Source>>(), values.data(),
                           "read reflections");
            for (size_t row = 0; row < rows.size(); ++row) rows[row].*source = values[row];
        }
    };
    std::visit(read, field.source);
}

}  // namespace

bool fit_to_merge(const Reflection& reflection) {
    return (reflection.flags & Reflection::overloaded) == 0 && std::isfinite(reflection.intensity) &&
           std::isfinite(reflection.variance) && reflection.variance >= 0;
}

float lp_correction(const Reflection& reflection) {
    return 1 / (reflection.lorentz * reflection.polarization);
}

ReflectionTable::ReflectionTable(const h5::Node& file) {
    file.group(fmt::format("/entry/{}", group), "NXreflections").texts("experiments", {"/entry"});
    const h5::Id properties = h5::chunked({chunk_rows});
    for (const Field& field : reflection_fields()) {
        const hid_t type =
            std::visit([]<class Source>(Source) { return h5::type_of<ValueOf<Source>>(); }, field.source);
        const h5::Node& dataset = datasets_.emplace_back(
            file.dataset(path_of(field.name), type, h5::make_space({0}, {H5S_UNLIMITED}), properties));
        dataset.attribute("description", field.description);
        if (!field.unit.empty()) dataset.attribute("units", field.unit);
    }
}

void ReflectionTable::append(std::span<const Reflection> reflections) {
    while (!reflections.empty()) {
        const auto part = reflections.first(std::min<size_t>(reflections.size(), chunk_rows - waiting_.size()));
        waiting_.insert(waiting_.end(), part.begin(), part.end());
        reflections = reflections.subspan(part.size());
        if (waiting_.size() == chunk_rows) flush();
    }
}

void ReflectionTable::flush() {
    if (waiting_.empty()) return;
    const hsize_t grown = rows_ + waiting_.size();
    for (size_t index = 0; index < datasets_.size(); ++index) {
        const auto write = [&]<class Source>(Source source) {
            std::vector<ValueOf<Source>> values(waiting_.size());
            std::ranges::transform(waiting_, values.begin(), source);
            h5::check(H5Dset_extent(datasets_[index], &grown), "extend a dataset");
            h5::write_block(datasets_[index], {rows_}, {values.size()}, h5::type_of<ValueOf<Source>>(), values.data(),
                            "write reflections");
        };
        std::visit(write, reflection_fields()[index].source);
    }
    rows_ = grown;
    waiting_.clear();
}

void read_reflections(const Path& results, const std::function<void(std::span<const Reflection>)>& take) {
    h5::Id file;
    std::vector<h5::Id> datasets;
    hsize_t rows = 0;
    const auto locked = [&](const auto& work) {
        const h5::Lock lock;
        with_context(results.string(), work);
    };
    locked([&] {
        file = {H5Fopen(results.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "open the file"};
        for (const Field& field : reflection_fields()) {
            std::string path = path_of(field.name);
            if (field.substitute != nullptr && H5Lexists(file, path.c_str(), H5P_DEFAULT) == 0)
                path = path_of(field.substitute);
            datasets.emplace_back(H5Dopen2(file, path.c_str(), H5P_DEFAULT), "open " + path);
        }
        const h5::Id space{H5Dget_space(datasets.front()), "measure reflections"};
        rows = static_cast<hsize_t>(h5::check(H5Sget_simple_extent_npoints(space), "measure reflections"));
    });
    std::vector<Reflection> batch;
    for (hsize_t first = 0; first < rows; first += chunk_rows) {
        batch.resize(std::min(chunk_rows, rows - first));
        locked([&] {
            for (size_t index = 0; index < datasets.size(); ++index) {
                read_field(reflection_fields()[index], datasets[index], first, batch);
            }
        });
        take(batch);
    }
}

}  // namespace beambroker
