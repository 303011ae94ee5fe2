#pragma once

#include "core/frame.hpp"
#include "hdf5/reader.hpp"

namespace beambroker {

/// What a master of ours has for each frame beside its pixels. It is read a row at a time, since all of it can be
/// larger than the memory. The caller holds HDF5's lock.
class RecordedFields {
public:
    RecordedFields(const h5::Reader& file, const std::string& entry);

    void add_to(Frame& frame, uint64_t row) const;

private:
    /// One that the file lacks has no rows.
    class List {
    public:
        List(const h5::Reader& file, const std::string& path, H5T_class_t kind);

        std::optional<double> seconds(uint64_t row) const;
        std::string text(uint64_t row) const;

    private:
        std::string path_;
        h5::Id dataset_;
        h5::Id type_;
        uint64_t rows_ = 0;
    };

    List start_times_;
    List stop_times_;
    List real_times_;
    List user_data_;
    List other_fields_;
};

}  // namespace beambroker
