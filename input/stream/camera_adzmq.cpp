#include "input/stream/camera_adzmq.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace beambroker::camera::adzmq {
namespace {

using nlohmann::json;

constexpr size_t nowhere = std::string_view::npos;

/// "nan", "inf" or "-inf", if the word is how some C++ library prints one of them.
const char* not_finite(std::string_view word) {
    const bool negative = word.starts_with('-');
    const std::string name = lower_case(word.substr(negative ? 1 : 0));
    if (name == "inf" || name == "infinity" || name.starts_with("1.#inf")) return negative ? "-inf" : "inf";
    return name == "nan" || name.starts_with("nan(") || name.starts_with("1.#") ? "nan" : nullptr;
}

/// Only what follows a value tells where it ends. So the text is first read backwards, to find each place from which
/// the rest is a list of attributes, and then forwards, with each value ending at the first such place.
class AttributeList {
public:
    explicit AttributeList(const Header& header)
        : text_{header.attributes}, has_blanks_{!header.is_verbatim}, ends_value_(text_.size() + 1) {
        ends_value_.back() = true;
        for (size_t at = text_.size(); at-- > 0;) {
            if (text_[at] == '"' && ends_value_[at + 1]) last_closing_quote_ = std::max(last_closing_quote_, at);
            ends_value_[at] = text_[at] == ',' && begins_list(at + 1);
        }
    }

    json read() {
        if (!begins_list(0)) return {};
        json fields{{"ndattr", json::object()}};
        for (size_t at = 0; at < text_.size();) {
            if (text_[at] != '"') {
                ++at;
                continue;
            }
            const size_t name_end = text_.find('"', at + 1);
            const auto name = text_value(text_.substr(at + 1, name_end - at - 1)).get<std::string>();
            const size_t start = value_start(name_end);
            at = bare_end(start);
            json value;
            if (at == nowhere) {
                at = closing_quote(start) + 1;
                value = text_value(text_.substr(start + 1, at - start - 2));
            } else if (const std::string_view word = text_.substr(start, at - start); not_finite(word) != nullptr) {
                fields["ndattr_not_finite"][name] = not_finite(word);
            } else if (word.size() == 1 && (word.front() < '0' || word.front() > '9')) {
                value = static_cast<uint8_t>(word.front());
            } else {
                value = json::parse(word, nullptr, false);
            }
            fields["ndattr"][name] = std::move(value);
        }
        return fields;
    }

private:
    /// Old versions print nothing for an attribute of a type that they do not know, but still the comma after it.
    bool begins_list(size_t at) const {
        if (has_blanks_ && at < text_.size() && text_[at] == ' ') ++at;
        if (ends_value_[at]) return true;
        if (text_[at] != '"') return false;
        const size_t name_end = text_.find('"', at + 1);
        if (name_end == nowhere || name_end + 2 >= text_.size() || text_[name_end + 1] != ':') return false;
        const size_t start = value_start(name_end);
        return bare_end(start) != nowhere || (text_[start] == '"' && start < last_closing_quote_);
    }

    size_t value_start(size_t name_end) const {
        const size_t start = name_end + 2;
        return start + (has_blanks_ && text_[start] == ' ' && start + 1 < text_.size() ? 1 : 0);
    }

    /// Of a byte or a number.
    size_t bare_end(size_t start) const {
        if (ends_value_[start + 1]) return start + 1;
        constexpr size_t longest = 40;
        std::string_view word = text_.substr(start, longest);
        word = word.substr(0, word.find(','));
        if (word.empty() || !ends_value_[start + word.size()] || word.find_first_of("\" ") != nowhere) return nowhere;
        if (not_finite(word) != nullptr) return start + word.size();
        const bool is_numeric = word.find_first_not_of("0123456789+-.eE") == nowhere;
        return is_numeric && json::accept(word) ? start + word.size() : nowhere;
    }

    size_t closing_quote(size_t start) {
        if (const size_t end = end_of_json(start + 1);
            end < text_.size() && text_[end] == '"' && ends_value_[end + 1]) {
            return end;
        }
        size_t quote = text_.find('"', start + 1);
        while (!ends_value_[quote + 1]) quote = text_.find('"', quote + 1);
        return quote;
    }

    /// A text that is itself a JSON object or list has members that look like attributes, but is kept whole.
    size_t end_of_json(size_t start) {
        if (text_[start] != '{' && text_[start] != '[') return nowhere;
        size_t depth = 0;
        bool quoted = false;
        for (size_t at = start; at < text_.size() && search_left_ > 0; ++at, --search_left_) {
            const char letter = text_[at];
            if (letter == '"') quoted = !quoted;
            if (quoted) {
                at += letter == '\\' ? 1 : 0;
            } else if (letter == '{' || letter == '[') {
                ++depth;
            } else if ((letter == '}' || letter == ']') && --depth == 0) {
                return json::accept(text_.substr(start, at + 1 - start)) ? at + 1 : nowhere;
            }
        }
        return nowhere;
    }

    std::string_view text_;
    bool has_blanks_;               ///< one may follow each comma and colon
    std::vector<bool> ends_value_;  ///< for each place: it is the end, or a comma that a list follows
    size_t last_closing_quote_ = 0;
    size_t search_left_ = 16 * text_.size();  ///< keeps the time in proportion to the length
};

}  // namespace

std::optional<Header> split_header(std::string_view text) {
    constexpr std::string_view key = R"("ndattr":)";
    const size_t at = text.find(key);
    if (at == nowhere) return std::nullopt;
    const std::string_view fields = text.substr(0, at + key.size());
    const std::string_view rest = trim(text.substr(fields.size()));
    if (!rest.starts_with('{') || !rest.ends_with("}}")) return std::nullopt;
    const bool is_verbatim = fields.ends_with(R"(, "ndattr":)") && text[fields.size()] == '{';
    return Header{fields, rest.substr(1, rest.size() - 3), is_verbatim};
}

json read_attributes(const Header& header) {
    return AttributeList{header}.read();
}

json text_value(std::string_view bytes) {
    std::string valid = valid_utf8(bytes);
    if (valid == bytes) return valid;
    std::string text;
    for (size_t at = 0; at < bytes.size(); ++at) {
        const auto byte = static_cast<uint8_t>(bytes[at]);
        const bool is_stray = valid[at] != bytes[at] && byte >= 0x80;
        if (is_stray) text += static_cast<char>(0xC0 | byte >> 6);
        text += static_cast<char>(is_stray ? byte & 0xBF : byte);
    }
    return text;
}

}  // namespace beambroker::camera::adzmq
