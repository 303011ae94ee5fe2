#include "input/files/cif_columns.hpp"

#include <gemmi/cif.hpp>

namespace beambroker {

CifColumns read_cif_columns(const std::string& text) {
    namespace cif = gemmi::cif;
    cif::Document document = cif::read_memory(text.data(), text.size(), "header");
    CifColumns columns;
    for (const cif::Item& item : document.sole_block().items) {
        if (item.type == cif::ItemType::Pair) columns[gemmi::to_lower(item.pair[0])] = {cif::as_string(item.pair[1])};
        for (size_t i = 0; item.type == cif::ItemType::Loop && i < item.loop.values.size(); ++i) {
            const std::string& tag = item.loop.tags[i % item.loop.tags.size()];
            columns[gemmi::to_lower(tag)].push_back(cif::as_string(item.loop.values[i]));
        }
    }
    return columns;
}

}  // namespace beambroker
