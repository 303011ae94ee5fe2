#include "input/files/recorded_fields.hpp"

#include <cmath>

#include "core/text.hpp"

namespace beambroker {

RecordedFields::List::List(const h5::Reader& file, const std::string& path, H5T_class_t kind) : path_{path} {
    if (!file.is_dataset(path) || file.dims(path).size() != 1) return;
    dataset_ = file.open_dataset(path);
    type_ = {H5Dget_type(dataset_), "examine " + path};
    if (H5Tget_class(type_) == kind && (kind != H5T_STRING || H5Tis_variable_str(type_) > 0))
        rows_ = file.dims(path).front();
}

std::optional<double> RecordedFields::List::seconds(uint64_t row) const {
    double value = NAN;
    if (row < rows_) h5::read_block(dataset_, {row}, {1}, h5::type_of<double>(), &value, "read " + path_);
    return std::isfinite(value) ? std::optional{value} : std::nullopt;
}

std::string RecordedFields::List::text(uint64_t row) const {
    char* pointer = nullptr;
    if (row < rows_) h5::read_block(dataset_, {row}, {1}, type_, static_cast<void*>(&pointer), "read " + path_);
    const std::unique_ptr<char, decltype(&H5free_memory)> held{pointer, H5free_memory};
    return held ? valid_utf8(held.get()) : "";
}

RecordedFields::RecordedFields(const h5::Reader& file, const std::string& entry)
    : start_times_{file, entry + "/frames/start_time", H5T_FLOAT},
      stop_times_{file, entry + "/frames/stop_time", H5T_FLOAT},
      real_times_{file, entry + "/frames/real_time", H5T_FLOAT},
      user_data_{file, entry + "/frames/user_data", H5T_STRING},
      other_fields_{file, entry + "/frames/other_fields", H5T_STRING} {}

void RecordedFields::add_to(Frame& frame, uint64_t row) const {
    frame.start_time_s = start_times_.seconds(row);
    frame.stop_time_s = stop_times_.seconds(row);
    frame.real_time_s = real_times_.seconds(row);
    frame.user_data_json = user_data_.text(row);
    frame.other_fields_json = other_fields_.text(row);
}

}  // namespace beambroker
