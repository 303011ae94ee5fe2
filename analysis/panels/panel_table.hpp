#pragma once

#include "analysis/stage.hpp"

namespace beambroker {

/// The panels as they stand, for the stages that must keep within them.
class PanelTable {
public:
    using Key = Detector;

    static std::shared_ptr<const PanelTable> share(const StageSetup& setup) {
        const Geometry& geometry = setup.inputs.geometry;
        if (geometry.panels.empty()) return setup.share<PanelTable>({});
        if (auto shared = setup.tables.find<PanelTable>()) return shared;
        return setup.share<PanelTable>({geometry.placed_panels(0, 0), geometry.panels.names()});
    }

    explicit PanelTable(Key key) : key_{std::move(key)} {}

    const Key& key() const { return key_; }
    PanelMap on_host() const { return key_.map(); }
    PanelMap on_device(const gpu::Stream& stream) const;

private:
    struct DeviceCopy;

    Key key_;
    gpu::PerDevice<DeviceCopy> device_;
};

}  // namespace beambroker
