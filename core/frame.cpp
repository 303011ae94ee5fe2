#include "core/frame.hpp"

#include <algorithm>
#include <functional>

namespace beambroker {

size_t Frame::footprint() const {
    size_t bytes = message.size() + text_bytes() + bookkeeping_bytes;
    for (const EncodedImage& image : images) {
        const auto holds_it = [&](const SharedBytes& part) {
            return std::less_equal{}(part.view.data(), image.chunk.view.data() + image.chunk.size()) &&
                   std::less_equal{}(image.chunk.view.data(), part.view.data() + part.size());
        };
        if (std::ranges::none_of(message.parts, holds_it)) bytes += image.chunk.size();
    }
    return bytes;
}

}  // namespace beambroker
