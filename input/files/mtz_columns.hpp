#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// An MTZ file, through gemmi. This header is read as C++17 too.
namespace beambroker {

class MtzColumns {
public:
    struct Batch {
        double start_deg;
        double end_deg;
        std::array<double, 6> cell;
    };

    /// It keeps the bytes, and reads its rows from them. Throws unless they are a whole MTZ file.
    explicit MtzColumns(std::vector<uint8_t> bytes);

    std::string space_group;
    char centering = 'P';
    std::array<double, 6> cell{};
    double wavelength_A = 0;
    std::map<int, Batch> batches;  ///< by their numbers

    size_t rows() const { return rows_; }
    std::optional<size_t> find(const std::string& label) const;
    /// NaN where it is missing.
    float at(size_t row, size_t column) const;
    /// As they were measured, if the file's indices are `stored` with that ISYM. Nothing if it has no such operation.
    std::optional<std::array<int, 3>> original(const std::array<int, 3>& stored, int isym) const;

private:
    std::vector<uint8_t> bytes_;
    std::vector<std::string> labels_;
    std::vector<std::array<std::array<int, 3>, 3>> inverse_rotations_;  // times gemmi's denominator
    size_t rows_ = 0;
    float missing_ = 0;
    bool swapped_ = false;
};

}  // namespace beambroker
