#include <array>

#include "core/error.hpp"
#include "core/geometry.hpp"
#include "core/text.hpp"
#include "input/files/nexus_fields.hpp"

namespace beambroker {

double scale_of(const std::string& unit) {
    struct Unit {
        std::string_view names;
        double scale;
    };
    constexpr std::array<Unit, 8> units{{
        {" m meter meters metre metres deg degree degrees ° s sec second seconds ev pixel pixels ", 1},
        {" mm millimeter millimeters millimetre millimetres ms millisecond milliseconds ", 1e-3},
        {" cm ", 1e-2},
        {" um µm μm micron microns micrometer micrometers micrometre micrometres us ", 1e-6},
        {" nm ns ", 1e-9},
        {" a Å Å angstrom angstroms ", 1e-10},
        {" rad radian radians ", degrees(1)},
        {" kev ", 1e3},
    }};
    for (const auto& [names, scale] : units) {
        if (names.find(' ' + lower_case(unit) + ' ') != std::string_view::npos) return scale;
    }
    fail("the unit \"{}\" is not known", printable(unit));
}

}  // namespace beambroker
