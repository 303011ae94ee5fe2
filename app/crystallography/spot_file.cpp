#include "app/crystallography/spot_file.hpp"

#include <map>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

std::vector<std::string_view> words_of(std::string_view line) {
    constexpr std::string_view blanks = " \t";
    line = line.substr(0, line.find_first_of("#!"));
    std::vector<std::string_view> words;
    for (size_t at = line.find_first_not_of(blanks); at < line.size(); at = line.find_first_not_of(blanks, at)) {
        const size_t end = std::min(line.find_first_of(blanks, at), line.size());
        words.push_back(line.substr(at, end - at));
        at = end;
    }
    return words;
}

double finite_number(std::string_view word) {
    const std::optional<double> number = parse_number(word);
    if (!number)
        fail("\"{}\" is not a finite number; numbers have a decimal point, and blanks between them", printable(word));
    return *number;
}

template <class Take>
void for_each_row(std::string_view text, const Take& take) {
    size_t number = 0;
    for (const std::string_view line : split_lines(text)) {
        with_context(fmt::format("line {}", ++number), [&] {
            std::vector<double> row;
            for (const std::string_view word : words_of(line)) row.push_back(finite_number(word));
            if (!row.empty()) take(row);
        });
    }
}

class XdsInput {
public:
    explicit XdsInput(std::string_view text) {
        for (const std::string_view line : split_lines(text)) {
            std::vector<std::string_view>* values = nullptr;
            for (std::string_view word : words_of(line)) {
                if (const size_t equals = word.find('='); equals != std::string_view::npos) {
                    values = &(values_[word.substr(0, equals)] = {});
                    word.remove_prefix(equals + 1);
                }
                if (values != nullptr && !word.empty()) values->push_back(word);
            }
        }
    }

    double number(std::string_view key, std::optional<double> otherwise = std::nullopt, size_t place = 0) const {
        const auto found = values_.find(key);
        if (found != values_.end() && place < found->second.size()) {
            return with_context(fmt::format("XDS.INP: {}=", key), [&] { return finite_number(found->second[place]); });
        }
        if (!otherwise) fail("XDS.INP: {}= is missing, or has too few values", key);
        return *otherwise;
    }

    double positive(std::string_view key) const {
        if (number(key) <= 0) fail("XDS.INP: {}= must be above 0", key);
        return number(key);
    }

    /// In the NeXus frame, which is half a turn about the beam away.
    Vec3 direction(std::string_view key) const {
        const Vec3 vector{-number(key), -number(key, std::nullopt, 1), number(key, std::nullopt, 2)};
        if (!std::isnormal(length(vector))) fail("XDS.INP: {}= is no direction", key);
        return unit(vector);
    }

private:
    std::map<std::string_view, std::vector<std::string_view>> values_;
};

indexing::Experiment experiment_of(const XdsInput& input) {
    if (input.direction("INCIDENT_BEAM_DIRECTION").z < std::cos(radians(1))) {
        fail("XDS.INP: INCIDENT_BEAM_DIRECTION= must be within a degree of 0 0 1");
    }
    Geometry geometry{input.positive("X-RAY_WAVELENGTH"), 1e-3 * input.positive("QX"), 1e-3 * input.positive("QY")};
    geometry.fast = input.direction("DIRECTION_OF_DETECTOR_X-AXIS");
    geometry.slow = input.direction("DIRECTION_OF_DETECTOR_Y-AXIS");
    if (std::abs(dot(geometry.fast, geometry.slow)) > 1e-3)
        fail("XDS.INP: the detector's axes are not at right angles");
    // XDS has the first pixel's centre at 1.
    geometry.corner_m = 1e-3 * input.number("DETECTOR_DISTANCE") * cross(geometry.fast, geometry.slow) -
                        (input.number("ORGX") - 0.5) * geometry.pixel_x_m * geometry.fast -
                        (input.number("ORGY") - 0.5) * geometry.pixel_y_m * geometry.slow;
    if (!(geometry.distance_m() > 0)) fail("XDS.INP: DETECTOR_DISTANCE= must not be 0");
    const double increment_rad = radians(input.positive("OSCILLATION_RANGE"));
    const double start_rad =
        radians(input.number("STARTING_ANGLE", 0)) - (input.number("STARTING_FRAME", 1) - 1) * increment_rad;
    return {geometry, Scan{input.direction("ROTATION_AXIS"), start_rad, increment_rad}};
}

}  // namespace

SpotFile parse_vector_list(std::string_view text) {
    SpotFile file;
    for_each_row(text, [&](const std::vector<double>& row) {
        const auto vector_at = [&](size_t first) { return Vec3{row[first], row[first + 1], row[first + 2]}; };
        if (row.size() == 9 && !file.cell && file.vectors.empty()) {
            file.cell = Lattice{{vector_at(0), vector_at(3), vector_at(6)}}.cell();
            return;
        }
        if (row.size() == 6 && file.vectors.empty())
            fail("a cell here is its three axes; give six numbers as analysis.index.unit_cell");
        if (row.size() != 3) fail("a spot has 3 numbers, not {}", row.size());
        file.vectors.push_back(vector_at(0));
    });
    return file;
}

SpotFile parse_xds_spots(std::string_view spot_xds, std::string_view xds_inp) {
    SpotFile file{.experiment = experiment_of(XdsInput{xds_inp})};
    for_each_row(spot_xds, [&](const std::vector<double>& row) {
        if (row.size() < 4) fail("a spot has x, y, frame and counts, not {} numbers", row.size());
        file.spots.push_back({{{row[0] - 0.5, row[1] - 0.5}, row[2]}, row[3]});
    });
    return file;
}

SpotFile read_spot_file(const std::string& path) {
    const std::string text = read_text_file(path);
    return with_context(path, [&] {
        if (!lower_case(path).ends_with(".xds")) return parse_vector_list(text);
        return parse_xds_spots(text, read_text_file(Path{path}.replace_filename("XDS.INP")));
    });
}

}  // namespace beambroker
