#include "app/techniques.hpp"

#include "analysis/beam/technique.hpp"
#include "analysis/crystallography/technique.hpp"
#include "analysis/powder/technique.hpp"
#include "analysis/scattering/technique.hpp"
#include "analysis/scmos/technique.hpp"
#include "analysis/shared/technique.hpp"
#include "analysis/tomography/technique.hpp"
#include "app/crystallography/tools.hpp"
#include "app/nufft/tools.hpp"
#include "app/powder/tools.hpp"
#include "app/scattering/tools.hpp"
#include "app/scmos/tools.hpp"
#include "app/tomography/tools.hpp"
#include "input/curves/curve_file.hpp"
#include "writer/series_paths.hpp"

namespace beambroker {

std::vector<TechniquePtr> standard_techniques() {
    const saxs::CurveFiles curve_files{
        [](const Path& file) { return saxs::read_curve_file(file); },
        [](const Path& directory, const std::string& name) { return SeriesPaths{directory, name}.cansas(); }};
    return {
        shared_stages(),  // first, since the others build on them
        crystallography_technique(),
        scattering_technique(curve_files),
        powder_technique(),
        beam_technique(),
        scmos_technique(),
        tomography_technique(),
    };
}

std::vector<cli::Tools> standard_tools() {
    return {indexing::add_tools,   powder::add_tools, saxs::add_tools,
            tomography::add_tools, ncs::add_tools,    nufft::add_tools};
}

}  // namespace beambroker
