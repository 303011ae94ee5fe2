#include "analysis/beam/technique.hpp"

#include "analysis/beam/beam_stage.hpp"
#include "analysis/beam/search.hpp"
#include "core/error.hpp"
#include "core/json.hpp"

namespace beambroker {
namespace {

/// Adds frames up, and proposes a beam centre and a mask from the sums.
class Beam final : public Technique {
    void read_settings(const SettingsGroup& analysis, TypeMap& into) const override {
        into.set(analysis.read<BeamSettings>(
            "beam", "Proposals for the beam centre, and for a mask of the beam stop's shadow and hot pixels."));
    }

    std::vector<StageKind> stages() const override { return {StageKind::of<BeamStage>()}; }
    bool needs_fft(const Settings& settings) const override { return BeamStage::wanted(settings); }

    SeriesAnalyses begin(const SeriesContext& series, const PlanPtr& /*plan*/) override {
        const auto finished = [this](const BeamSearch& search, const ProposalPtr& found) {
            const std::lock_guard lock{mutex_};
            std::erase_if(current_, [&](const auto& each) { return each.expired() || each.lock().get() == &search; });
            if (found) last_ = found;
        };
        const auto search = std::make_shared<BeamSearch>(series, places_, finished);
        const std::lock_guard lock{mutex_};
        current_.insert(current_.begin(), search);
        return {search};
    }

    void declare(Additions& additions) override {
        additions.summaries.emplace_back("beam");
        additions.arguments.push_back({"parts", R"({"type": "array", "description": "Which proposals.",
                                                    "items": {"enum": ["center", "shadow", "hot_pixels"]}})"});
        additions.commands.push_back(
            {{.name = "proposals", .summary = "The beam centre and mask that the frames suggest.", .slow = true},
             [this](const CommandContext&, const Fields&, Json& reply) { add_proposal(reply); }});
        additions.commands.push_back({{.name = "apply_proposals",
                                       .summary = "Apply the proposed beam centre and mask.",
                                       .changes = true,
                                       .arguments = {"parts"},
                                       .slow = true},
                                      std::bind_front(&Beam::apply_proposals, this)});
    }

    /// Of the latest series whose frames were added up, or null. It waits for the work, which can take seconds.
    ProposalPtr latest_proposal() {
        std::unique_lock lock{mutex_};
        const std::vector<std::weak_ptr<BeamSearch>> searches = current_;
        lock.unlock();
        for (const auto& each : searches) {
            const auto search = each.lock();
            if (ProposalPtr found = search ? search->propose() : nullptr) return found;
        }
        lock.lock();
        return last_;
    }

    ProposalPtr add_proposal(Json& reply) {
        ProposalPtr found = latest_proposal();
        if (!found) fail("no frames have been added up; set analysis.beam.enabled to true, and record some");
        reply["series_id"] = found->series_id;
        reply["beam"] = to_json(found->proposal);
        return found;
    }

    void apply_proposals(const CommandContext& context, const Fields& request, Json& reply) {
        const nlohmann::json named = request.all().value("parts", nlohmann::json::array());
        if (!named.is_array() ||
            !std::all_of(named.begin(), named.end(), [](const auto& part) { return part.is_string(); })) {
            fail(R"(parts is a list, such as ["shadow", "hot_pixels"])");
        }
        auto parts = named.get<std::vector<std::string>>();
        const ProposalPtr found = add_proposal(reply);
        context.change_settings(changes_for(*found, *context.daemon.settings(), parts), reply);
        reply["applied"] = parts;
    }

    void put_into_words(const Json& series, bool at_length, std::vector<std::string>& lines) const override {
        const Json beam = series.value("beam", Json{});
        if (beam.is_null()) return;
        const Json& center = beam.at("center_px");
        const std::string place =
            center.is_null() ? "" : fmt::format("{:.2f}, {:.2f}", real_in(center[0]), real_in(center[1]));
        const std::string shadow = dump(beam.at("shadow_pixels"));
        const std::string hot = dump(beam.at("hot_pixels"));
        if (!at_length) {
            lines.push_back(fmt::format("proposed: {}; {} pixels of shadow; {} hot pixels",
                                        place.empty() ? "no centre" : "centre " + place, shadow, hot));
            return;
        }
        if (!place.empty()) {
            lines.push_back(fmt::format("proposed beam centre: [{}] +- {:.2g} pixels, from {}", place,
                                        real_in(beam.at("uncertainty_px")), beam.at("refinement").get<std::string>()));
        }
        lines.push_back(fmt::format("proposed mask: {} pixels of shadow, {} hot pixels", shadow, hot));
        for (const auto& [part, reason] : beam.at("absent").items())
            lines.push_back(fmt::format("no proposal for {}: {}", part, reason.get<std::string>()));
    }

    BeamSearch::Places places_{BeamSearch::most_series};
    std::mutex mutex_;
    std::vector<std::weak_ptr<BeamSearch>> current_;  // the newest first
    ProposalPtr last_;
};

}  // namespace

TechniquePtr beam_technique() {
    return std::make_shared<Beam>();
}

}  // namespace beambroker
