#include "broker/daemon/access.hpp"

#include <algorithm>

#include "core/file.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

constexpr size_t shortest_token = 16;
constexpr size_t longest_token = 1000;

/// Its time does not tell how much of the guess is right.
bool is_token(const std::string& guess, const std::string& token) {
    size_t differences = guess.size() ^ token.size();
    for (size_t i = 0; i < guess.size(); ++i) differences |= static_cast<uint8_t>(guess[i] ^ token[i % token.size()]);
    return differences == 0;
}

}  // namespace

std::string read_token(const std::string& file) {
    const Bytes bytes = File::open_for_reading(file).read_at(0, 4 * longest_token);
    std::string token{trim(decode_text(std::string(bytes.begin(), bytes.end())))};
    const bool is_word = std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; });
    if (!is_word || token.size() < shortest_token || token.size() > longest_token) {
        fail("{} must hold one word of {} to {} printable ASCII characters", file, shortest_token, longest_token);
    }
    return token;
}

Access::Access(const std::optional<std::string>& token_file, Problems& problems) : has_file_{token_file.has_value()} {
    if (!token_file) return;
    token_ = with_context("access.token_file", [&] { return read_token(*token_file); });
    using std::filesystem::perms;
    if ((std::filesystem::status(*token_file).permissions() & perms::others_read) != perms::none) {
        log::warning("every user of this machine may read the token in {}", *token_file);
    }
    reader_.emplace("token", std::chrono::seconds{1}, [this, file = *token_file, &problems] {
        std::string token;
        try {
            token = read_token(file);
            problems.clear("token");
        } catch (const std::exception& error) {
            problems.caution("token", fmt::format("all changes are refused: access.token_file: {}", error.what()));
        }
        const std::lock_guard lock{mutex_};
        token_ = std::move(token);
    });
}

bool Access::needs_token(Caller::Door door) const {
    return door != Caller::Door::own && (has_file_ || door == Caller::Door::network);
}

void Access::check(const Caller& caller) const {
    if (!needs_token(caller.door)) return;
    if (!has_file_) {
        fail<NeedsToken>("this socket is not on loopback, so changes need a token, but access.token_file is not set");
    }
    const std::lock_guard lock{mutex_};
    if (token_.empty()) fail<NeedsToken>("changes need the token, but the daemon cannot read its access.token_file");
    if (!caller.token) fail<NeedsToken>("this command changes something, and needs the token");
    if (!is_token(*caller.token, token_)) fail<NeedsToken>("the token is wrong");
}

}  // namespace beambroker
