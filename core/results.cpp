#include "core/results.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"

namespace beambroker {

ColumnId ResultLayout::add(Column column) {
    columns.push_back(std::move(column));
    return columns.size() - 1;
}

std::optional<ColumnId> ResultLayout::find_if_any(std::string_view name) const {
    const auto found = std::ranges::find(columns, name, &Column::name);
    if (found == columns.end()) return std::nullopt;
    return static_cast<ColumnId>(found - columns.begin());
}

ColumnId ResultLayout::find(std::string_view name) const {
    const std::optional<ColumnId> id = find_if_any(name);
    if (!id) fail("there is no result named {}", name);
    return *id;
}

const char* name_of(Outcome outcome) {
    constexpr std::array names{"analysed", "skipped", "missing", "corrupt", "failed"};
    return names.at(static_cast<size_t>(outcome));
}

size_t FrameResult::footprint() const {
    const auto held_by = [](const auto& value) -> size_t {
        if constexpr (requires { value.size(); }) return value.size() * sizeof value[0];
        return 0;
    };
    size_t bytes = sizeof(FrameResult) + error.size() + values.size() * sizeof(Value);
    for (const Value& value : values) bytes += std::visit(held_by, value);
    return bytes + held_by(crystals) + held_by(reflections);
}

}  // namespace beambroker
