#include "analysis/crystallography/index/settings.hpp"

#include "core/error.hpp"
#include "core/space_group.hpp"
#include "core/text.hpp"

namespace beambroker {

void IndexSettings::check() {
    if (!enabled) return;  // a cell that is not used is not judged
    if (const auto defect = unit_cell ? unit_cell->defect() : std::nullopt)
        fail("analysis.index.unit_cell: {}", *defect);
    if (!space_group) return;
    if (!unit_cell) fail("analysis.index.space_group needs unit_cell, which tells its axes apart");
    centering = with_context(
        "analysis.index.space_group",
        [name = printable(*space_group), cell = unit_cell->numbers()] { return check_space_group(name, cell); });
}

}  // namespace beambroker
