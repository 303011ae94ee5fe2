#include "analysis/panels/panel_table.hpp"
#include "gpu/memory.hpp"

namespace beambroker {

struct PanelTable::DeviceCopy {
    gpu::DeviceArray<Panel> panels;
    gpu::DeviceArray<uint16_t> table;
};

PanelMap PanelTable::on_device(const gpu::Stream& stream) const {
    PanelMap map = key_.map();
    if (key_.empty()) return map;
    const DeviceCopy& copy =
        device_.get(stream, [&] { return DeviceCopy{{stream, key_.list()}, {stream, key_.table()}}; });
    map.panels = copy.panels.data();
    map.table = copy.table.data();
    return map;
}

}  // namespace beambroker
