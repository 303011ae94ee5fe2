#pragma once

#include <string>
#include <vector>

/// The geometry of a detector, from the rings of a powder whose spacings are known.
namespace beambroker::powder {

struct Calibrant {
    /// One of the standards, by any of its usual names, or else a file. Throws if it is neither.
    static Calibrant named(const std::string& name);
    /// A spacing in Å at the start of each line, as in pyFAI's files. A remark begins with #. Throws with the line's
    /// number.
    static Calibrant parse(std::string_view text);

    std::string name;
    std::vector<double> spacings_A;  ///< falling
    bool has_faint_rings = true;     ///< so that some need not be seen
};

}  // namespace beambroker::powder
