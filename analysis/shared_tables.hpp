#pragma once

#include <any>
#include <map>
#include <memory>
#include <vector>

namespace beambroker {

/// The large tables of a plan. A table is built from a `Key` that holds all it depends on, so the next plan can take
/// over those that a change of settings or series has left as they were.
class SharedTables {
public:
    /// The one table of this kind, or null.
    template <class Table>
    std::shared_ptr<const Table> find() const {
        for (const std::any& held : held_) {
            if (const auto* table = std::any_cast<std::shared_ptr<const Table>>(&held)) return *table;
        }
        return nullptr;
    }

    template <class Table>
    std::shared_ptr<const Table> add(const typename Table::Key& key, const SharedTables* previous) {
        std::shared_ptr<const Table> table = previous != nullptr ? previous->find<Table>() : nullptr;
        if (!table || table->key() != key) table = std::make_shared<const Table>(key);
        held_.emplace_back(table);
        if constexpr (requires { Table::bytes_per_pixel; }) bytes_per_pixel_[table.get()] = Table::bytes_per_pixel;
        return table;
    }

    /// Of the tables that say so, by their addresses.
    const std::map<const void*, size_t>& bytes_per_pixel() const { return bytes_per_pixel_; }

private:
    std::map<const void*, size_t> bytes_per_pixel_;
    std::vector<std::any> held_;
};

}  // namespace beambroker
