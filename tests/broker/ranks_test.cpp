#include <array>
#include <deque>

#include "broker/cluster/held_frames.hpp"
#include "broker/cluster/messages.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

using namespace ranks;

struct Wire {
    std::mutex mutex;
    std::array<std::deque<Bytes>, 2> to;
    size_t carried_bytes = 0;
};

class WireEnd final : public Transport {
public:
    WireEnd(Wire& wire, size_t rank) : wire_{wire}, rank_{rank} {}

    size_t rank() const override { return rank_; }
    size_t size() const override { return 2; }
    bool busy() const override { return false; }
    [[noreturn]] void abort(int /*exit_code*/) override { std::abort(); }
    void send(size_t to, Bytes bytes) override {
        const std::lock_guard lock{wire_.mutex};
        wire_.carried_bytes += bytes.size();
        wire_.to.at(to).push_back(std::move(bytes));
    }
    std::optional<Piece> receive() override {
        const std::lock_guard lock{wire_.mutex};
        std::deque<Bytes>& waiting = wire_.to.at(rank_);
        if (waiting.empty()) return std::nullopt;
        Piece piece{1 - rank_, std::move(waiting.front())};
        waiting.pop_front();
        return piece;
    }

private:
    Wire& wire_;
    size_t rank_;
};

struct TwoRanks {
    TwoRanks() = default;
    ~TwoRanks() { leader.leave(); }
    TwoRanks(const TwoRanks&) = delete;
    TwoRanks& operator=(const TwoRanks&) = delete;

    Wire wire;
    Network leader{[this] { return std::make_unique<WireEnd>(wire, 0); }};
    Network member{[this] { return std::make_unique<WireEnd>(wire, 1); }};
};

TEST_CASE("messages of any size arrive whole and in order, and none after a rank has left", "[threads]") {
    TwoRanks job;
    std::vector<Bytes> messages;
    for (const size_t size : {0U, 1U, (16U << 20) - 20, 7U, 40U << 20, 0U, 3U}) {
        Bytes& message = messages.emplace_back(size, static_cast<uint8_t>(messages.size()));
        for (size_t at = 0; at < size; at += 4099) message[at] = static_cast<uint8_t>(at);
        job.member.send(0, message);
    }
    job.member.leave();
    job.member.send(0, messages.back());
    for (const Bytes& message : messages) CHECK((job.leader.receive(1) == message));
    CHECK_FALSE(job.leader.receive(1).has_value());
}

TEST_CASE("rank 0 hears all of a frame but its pixels", "[threads]") {
    TwoRanks job;
    Frame frame = Picture{5, 3, PixelType::uint16}.frame(9);
    frame.images.front().chunk = SharedBytes::from(Bytes(1'000'000));
    frame.message.parts = {frame.images.front().chunk};
    frame.angle_deg = 12.5;
    frame.user_data_json = R"({"monitor": 3})";
    send(job.member, to_leader::Arrived{.ticket = 4, .bytes = frame.message.size(), .frame = frame});

    const auto heard = std::get<to_leader::Arrived>(receive_from_member(job.leader, 1).value());
    CHECK((heard.ticket == 4 && heard.bytes == 1'000'000 && heard.frame.id == 9 && heard.frame.angle_deg == 12.5));
    CHECK(heard.frame.user_data_json == frame.user_data_json);
    CHECK((heard.frame.images.at(0).width == 5 && heard.frame.images.at(0).chunk.size() == 0));
    const std::lock_guard lock{job.wire.mutex};
    CHECK(job.wire.carried_bytes < 10'000);
}

TEST_CASE("a rank lets go of a frame once it is written and analysed, and can rescue it until it is written") {
    HeldFrames held;
    Frame frame = Picture{5, 3, PixelType::uint16}.frame(0);
    frame.message.parts = {SharedBytes::from(Bytes(10))};
    const std::weak_ptr<const void> memory = frame.message.parts.front().owner;
    const std::string channel = frame.images.front().channel;
    const Placement placement{held.hold(std::move(frame), false), {7}, 41, {channel}, Encoding::lz4};
    using enum HeldFrames::Use;
    {
        const HeldFrames::Placed placed = held.use(placement, analyse);
        CHECK((placed.error.empty() && placed.frame->id == 41 && placed.frame->images.at(0).encoding == Encoding::lz4));
    }
    CHECK(held.take_unsaved().size() == 1);
    CHECK(held.take_unsaved().empty());
    CHECK_FALSE(memory.expired());
    held.use(placement, write);
    CHECK(memory.expired());
}

TEST_CASE("ranks share out a host's cores only where the launcher has not") {
    const Cores all{0, 1, 2, 3, 4};
    const std::vector<HostShare> shares = share_hosts({{.host = "a", .cores = all},
                                                       {.host = "b", .cores = {0, 1}},
                                                       {.host = "a", .cores = all},
                                                       {.host = "b", .cores = {2, 3}},
                                                       {.host = "c", .cores = all}});
    std::vector<std::tuple<size_t, size_t, Cores>> found;
    found.reserve(shares.size());
    for (const HostShare& share : shares) found.emplace_back(share.place, share.ranks, share.cores);
    CHECK(found == decltype(found){{0, 2, {0, 1}}, {0, 2, {0, 1}}, {1, 2, {2, 3, 4}}, {1, 2, {2, 3}}, {0, 1, all}});
}

TEST_CASE("cards are shared out in stretches, or in turn if there are too few") {
    CHECK(share_out({4, 5, 6, 7}, 1, 2) == std::vector{6, 7});
    CHECK(share_out({4, 5, 6, 7}, 0, 1) == std::vector{4, 5, 6, 7});
    CHECK(share_out({4, 5}, 2, 3) == std::vector{4});
}

}  // namespace
}  // namespace beambroker::test
