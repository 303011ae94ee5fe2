#include "analysis/crystallography/merge/labels.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/json.hpp"

namespace beambroker::merging {
namespace {

/// Senders often wrap their user data in a text.
std::optional<std::string> value_under(const std::string& key, const std::string& user_data_json) {
    constexpr size_t longest = 200;
    nlohmann::json data = nlohmann::json::parse(user_data_json, nullptr, false);
    if (data.is_string()) data = nlohmann::json::parse(data.get<std::string>(), nullptr, false);
    const auto found = data.find(key);
    if (found == data.end() || !found->is_primitive() || found->is_null()) return std::nullopt;
    if (found->is_number_float()) return fmt::format("{}", found->get<double>());  // so that 1.0 is 1
    return (found->is_string() ? found->get<std::string>() : found->dump()).substr(0, longest);
}

}  // namespace

uint8_t Labels::of(const std::string& user_data_json, const std::string& key) {
    const std::optional<std::string> value = value_under(key, user_data_json);
    const std::lock_guard lock{mutex_};
    key_ = key;
    if (!value) return ++without_, 0;
    const auto place = static_cast<size_t>(std::ranges::find(values_, *value) - values_.begin());
    if (place == most_labels) return ++beyond_, 0;
    if (place == values_.size()) values_.push_back(*value);
    return static_cast<uint8_t>(place + 1);
}

std::vector<std::string> Labels::names() const {
    constexpr size_t longest = 30;
    const std::lock_guard lock{mutex_};
    std::vector<std::string> names;
    std::set<std::string> taken;
    for (const std::string& value : values_) {
        const std::string plain = safe_name(value).substr(0, longest);
        std::string name = plain;
        for (int number = 2; !taken.insert(name).second; ++number) name = fmt::format("{}-{}", plain, number);
        names.push_back(std::move(name));
    }
    return names;
}

std::string Labels::warning() const {
    const std::lock_guard lock{mutex_};
    std::vector<std::string> causes;
    if (without_ > 0) causes.push_back(fmt::format("{} have no \"{}\" in their user data", without_, printable(key_)));
    if (beyond_ > 0) causes.push_back(fmt::format("{} have a label beyond the first {}", beyond_, most_labels));
    return causes.empty() ? "" : "some frames are only in the merged data of all labels: " + join(causes, ", and ");
}

}  // namespace beambroker::merging
