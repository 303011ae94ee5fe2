#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/azint/bin_map.hpp"
#include "analysis/azint/ring_background.hpp"
#include "analysis/azint/scatter.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

/// The mean intensity in rings round the beam, and in the same pass the background of those rings, on which the
/// adaptive spot finder and the ice score rest.
class AzintStage {
public:
    static constexpr const char* name = "azint";
    static constexpr const char* title = "azimuthal integration";
    static bool wanted(const AnalysisSettings& settings) { return settings.azint.enabled || settings.spots.adaptive(); }

    explicit AzintStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    /// One profile: of the bins, of the cells, or clipped.
    struct Profile {
        uint32_t groups;
        std::optional<ClipSettings> refinement;  ///< if the sums of the first pass are not enough
        std::array<ColumnId, 4> columns;
    };

    /// What an engine has found, in host memory.
    struct Findings {
        std::span<const uint64_t> sums;
        std::vector<std::span<const azint::ClipState>> states;  ///< for each profile; empty unless it is refined
        std::span<const azint::RingBackground> backgrounds;
    };

    const azint::BinMap& map() const { return *map_; }
    const std::vector<Profile>& profiles() const { return profiles_; }
    /// Null if the rings' background is not needed.
    const azint::RingClipper* clipper() const;
    void report(const Findings& findings, FrameWork& work) const;

private:
    void add_profile(ResultLayout& layout, const std::string& kind, uint32_t sectors, const ClipSettings& clip);

    SpotSettings spots_;
    std::shared_ptr<const azint::BinMap> map_;
    std::vector<Profile> profiles_;
    bool clips_rings_;
    Lazy<azint::RingClipper> clipper_;
    std::optional<ColumnId> background_;
};

}  // namespace beambroker
