#include "analysis/beam/proposals.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

/// The pixels that the settings' runs cover already, and those of the proposal that have one of `kinds`.
std::string runs_json(const beam::Proposal& proposal, uint8_t kinds, const std::vector<Run>& earlier) {
    std::vector<uint8_t> mask = proposal.mask;
    for (const Run& run : earlier) {
        if (run.y >= proposal.height || run.x + run.length > proposal.width) continue;
        std::fill_n(&mask[size_t{run.y} * proposal.width + run.x], run.length, kinds);
    }
    std::vector<std::string> runs;
    for (uint32_t y = 0; y < proposal.height; ++y) {
        const auto covered = [&](uint32_t x) { return (mask[size_t{y} * proposal.width + x] & kinds) != 0; };
        for (uint32_t x = 0; x < proposal.width; ++x) {
            if (!covered(x)) continue;
            const uint32_t first = x;
            while (x + 1 < proposal.width && covered(x + 1)) ++x;
            runs.push_back(fmt::format("[{},{},{}]", y, first, x));
        }
    }
    return join(runs, ",");
}

/// The reason for each part that is absent.
std::map<std::string, std::string> absent_from(const beam::Proposal& proposal) {
    std::map<std::string, std::string> absent{{"center", proposal.why_no_center},
                                              {"shadow", proposal.why_no_shadow},
                                              {"hot_pixels", proposal.why_no_hot_pixels}};
    std::erase_if(absent, [](const auto& part) { return part.second.empty(); });
    return absent;
}

bool improves(const beam::Center& proposed, PixelPosition in_use) {
    const double apart_px = std::hypot(proposed.position.x - in_use.x, proposed.position.y - in_use.y);
    return proposed.uncertainty_px <= 1 || apart_px > 2 * proposed.uncertainty_px;
}

}  // namespace

Json to_json(const beam::Proposal& proposal) {
    const beam::Center center = proposal.center.value_or(beam::Center{});
    const auto if_found = [&](const Json& value) { return proposal.center ? value : Json{}; };
    const auto pair_of = [&](PixelPosition position) { return if_found(Json::array({position.x, position.y})); };
    return {{"frames", proposal.frames},
            {"center_px", pair_of(center.position)},
            {"uncertainty_px", if_found(center.uncertainty_px)},
            {"unrefined_center_px", pair_of(center.unrefined)},
            {"refinement", if_found(center.refinement)},
            {"shadow_pixels", proposal.shadow_pixels},
            {"hot_pixels", proposal.hot_pixels},
            {"absent", absent_from(proposal)}};
}

std::vector<SeriesResult> results_of(const beam::Proposal& proposal) {
    using Numbers = std::vector<double>;
    std::vector<SeriesResult> results{{"/entry/beam/frames", "", {}, Numbers{static_cast<double>(proposal.frames)}},
                                      {"/entry/beam/mask", "", {proposal.height, proposal.width}, proposal.mask}};
    if (const auto& center = proposal.center) {
        results.push_back({"/entry/beam/center", "pixel", {2}, Numbers{center->position.x, center->position.y}});
        results.push_back({"/entry/beam/center_uncertainty", "pixel", {}, Numbers{center->uncertainty_px}});
        results.push_back(
            {"/entry/beam/center_unrefined", "pixel", {2}, Numbers{center->unrefined.x, center->unrefined.y}});
    }
    for (const auto& [part, reason] : absent_from(proposal)) {
        results.push_back({"/entry/beam/why_no_" + part, "", {}, reason});
    }
    return results;
}

std::string changes_for(const SeriesProposal& found, const Settings& settings, std::vector<std::string>& parts) {
    const beam::Proposal& proposal = found.proposal;
    const std::vector<std::string> all_parts{"center", "shadow", "hot_pixels"};
    const std::map<std::string, std::string> absent = absent_from(proposal);
    for (const std::string& part : parts) {
        if (std::ranges::count(all_parts, part) == 0) {
            fail("\"{}\" is not a part of the proposals; they are {}", printable(part), join(all_parts, ", "));
        }
        if (absent.contains(part)) fail("there is no proposal for {}: {}", part, absent.at(part));
    }
    if (parts.empty()) {
        const auto worth_applying = [&](const std::string& part) {
            return !absent.contains(part) && (part != "center" || improves(*proposal.center, found.center_in_use));
        };
        std::ranges::copy_if(all_parts, std::back_inserter(parts), worth_applying);
    }
    if (parts.empty()) fail("there is nothing to apply; the command proposals says why");

    const auto wanted = [&](const char* part) { return std::ranges::count(parts, part) > 0; };
    std::vector<std::string> groups;
    if (wanted("center")) {
        groups.push_back(fmt::format(R"("geometry": {{"beam_center_px": [{:.3f}, {:.3f}]}})",
                                     proposal.center->position.x, proposal.center->position.y));
    }
    const auto kinds = static_cast<uint8_t>((wanted("shadow") ? beam::shadow_pixel : 0) |
                                            (wanted("hot_pixels") ? beam::hot_pixel : 0));
    if (kinds != 0) {
        const std::array size{proposal.width, proposal.height};
        const bool same_size = settings.mask.runs_size_px.value_or(size) == size;
        groups.push_back(fmt::format(R"("mask": {{"runs": [{}], "runs_size_px": [{}, {}]}})",
                                     runs_json(proposal, kinds, same_size ? settings.mask.runs : std::vector<Run>{}),
                                     size[0], size[1]));
    }
    return '{' + join(groups, ", ") + '}';
}

}  // namespace beambroker
