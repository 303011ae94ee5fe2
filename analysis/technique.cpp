#include "analysis/technique.hpp"

namespace beambroker {

Techniques::Techniques(std::vector<TechniquePtr> list) : list_{std::move(list)} {
    for (const TechniquePtr& technique : list_) {
        technique->declare(additions_);
        for (const StageKind& kind : technique->stages()) {
            const auto is_next = [&](const StageKind& other) {
                return kind.runs_before != nullptr && std::string_view{other.name} == kind.runs_before;
            };
            stages_.insert(std::ranges::find_if(stages_, is_next), kind);
        }
    }
}

void Techniques::read_settings(const SettingsGroup& analysis, TypeMap& into) const {
    for (const TechniquePtr& technique : list_) technique->read_settings(analysis, into);
}

SeriesReport Techniques::blank_report() const {
    SeriesReport report;
    for (const std::string& key : additions_.summaries) report.summaries[key] = nullptr;
    return report;
}

const Techniques& techniques_of(const DeclarationsPtr& declarations) {
    static const Techniques none{{}};
    return declarations ? dynamic_cast<const Techniques&>(*declarations) : none;
}

}  // namespace beambroker
