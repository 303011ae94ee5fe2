#include <atomic>

#include "core/byte_budget.hpp"
#include "core/pending_work.hpp"
#include "core/task_thread.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

TEST_CASE("a queue is bounded by bytes and drains after it is closed") {
    BoundedQueue<int> queue{100};
    CHECK(queue.try_push(1, 500));
    CHECK_FALSE(queue.try_push(2, 1));
    CHECK(queue.pop() == 1);
    CHECK(queue.try_push(3, 60));
    CHECK_FALSE(queue.try_push(4, 60));
    CHECK(queue.try_push(5, 40));
    queue.close();
    CHECK_FALSE(queue.push(6, 0));
    CHECK(queue.pop() == 3);
    CHECK(queue.pop() == 5);
    CHECK_FALSE(queue.pop());
}

TEST_CASE("producers that wait for room lose nothing and stay within the bound", "[threads]") {
    std::atomic<size_t> fullest = 0;
    int sum = 0;
    PendingWork pending;
    TaskThread consumer{"consumer", 100};
    const auto produce = [&] {
        for (int i = 1; i <= 1000; ++i) {
            consumer.post([&, i, ticket = pending.add()] { sum += i; }, 30);
            fullest = std::max<size_t>(fullest, consumer.fill().bytes);
        }
    };
    {
        const std::jthread first{produce};
        const std::jthread second{produce};
    }
    pending.wait();
    CHECK(sum == 2 * 500500);
    CHECK(fullest <= 100);
}

TEST_CASE("a message counts against the budget until its last part is let go", "[threads]") {
    ByteBudget budget{100};
    SharedBytes message = budget.charge(SharedBytes::from(Bytes(10)), 150);
    SharedBytes part = message.part(message.view.first(2));
    message = {};
    CHECK_FALSE(budget.wait_for_room({}));
    const std::jthread holder{[&part] { part = {}; }};
    CHECK(budget.wait_for_room(std::chrono::seconds{30}));
    CHECK(budget.fill().bytes == 0);
}

}  // namespace
}  // namespace beambroker::test
