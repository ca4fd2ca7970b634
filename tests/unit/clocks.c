/* Fitting clocks whose true offsets and drifts are known, over runs too long to record in a test.
 */
#include "analysis/clocks/clock_fit.h"

#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

#define MAX_HOSTS 64
#define HOUR_NS 3.6e12
#define LEAST_LATENCY_NS 2000

struct message {
    size_t from, to;
    int64_t sent_ns, received_ns; /* each on its host's clock */
};

struct world {
    size_t hosts;
    struct correction errors[MAX_HOSTS], corrections[MAX_HOSTS];
    VECTOR(struct message) messages;
    uint64_t seed;
};

/* From 0 up to 1. */
static double chance(struct world *world)
{
    world->seed = world->seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (double)(world->seed >> 11) / 0x1p53;
}

static double moved(const struct correction *by, double time_ns)
{
    return time_ns + by->offset_ns + by->drift * time_ns;
}

/* Each clock but the first is off by up to 5 s, and by 50 ppm one way or the other. */
static struct world world_of(size_t hosts, uint64_t seed)
{
    struct world world = {.hosts = hosts, .seed = seed};
    for (size_t i = 1; i < hosts; i++)
        world.errors[i] = (struct correction){(chance(&world) - 0.5) * 1e10, i % 2 ? 5e-5 : -5e-5};
    return world;
}

/* Most messages take a few microseconds, and some a thousand times as long. */
static void send_at(struct world *world, size_t from, size_t to, double time_ns)
{
    double spread_ns = chance(world) < 0.1 ? 5e6 : 5e3;
    double arrival_ns = time_ns + LEAST_LATENCY_NS + chance(world) * spread_ns;
    *PUSH(world->messages) =
        (struct message){from, to, (int64_t)moved(&world->errors[from], time_ns),
                         (int64_t)moved(&world->errors[to], arrival_ns)};
}

/* Checks that no message is earlier than the fit admits, and returns what it admits. */
static double fit(struct world *world)
{
    struct causes causes = {0};
    EACH (message, world->messages)
        causes_add(&causes, message->from, message->sent_ns, message->to, message->received_ns);
    double early_ns = causes_fit(&causes, world->corrections, world->hosts);
    EACH (message, world->messages)
        assert_true(moved(&world->corrections[message->from], (double)message->sent_ns) <=
                    moved(&world->corrections[message->to], (double)message->received_ns) +
                        early_ns);
    causes_free(&causes);
    free(world->messages.items);
    return early_ns;
}

static void assert_true_within(const struct world *world, double limit_ns)
{
    for (size_t i = 0; i < world->hosts * 2; i++) {
        double time_ns = i % 2 ? HOUR_NS : 0;
        double error_ns =
            moved(&world->corrections[i / 2], moved(&world->errors[i / 2], time_ns)) - time_ns;
        assert_in_range(error_ns < 0 ? -error_ns : error_ns, 0, limit_ns);
    }
}

static void neighbours_find_the_true_time_over_an_hour(void **state)
{
    (void)state;
    struct world world = world_of(MAX_HOSTS, 1);
    for (int step = 0; step <= 200; step++) {
        for (size_t i = 0; i < world.hosts; i++) {
            send_at(&world, i, (i + 1) % world.hosts, step * HOUR_NS / 200);
            send_at(&world, (i + 1) % world.hosts, i, step * HOUR_NS / 200);
        }
    }
    assert_true(fit(&world) == 0);
    assert_true_within(&world, 10 * LEAST_LATENCY_NS);
}

static void a_ring_that_turns_one_way_is_put_in_order(void **state)
{
    (void)state;
    for (size_t hosts = 2; hosts <= MAX_HOSTS; hosts *= 2) {
        struct world world = world_of(hosts, hosts);
        for (int step = 0; step <= 200; step++)
            for (size_t i = 0; i < hosts; i++)
                send_at(&world, i, (i + 1) % hosts, step * HOUR_NS / 200);
        assert_true(fit(&world) == 0);
    }
}

static void messages_at_random_are_put_in_order(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct world world = world_of(2 + seed % 15, seed);
        for (uint64_t i = 0; i < 1 + seed * seed; i++) {
            size_t from = (size_t)(chance(&world) * (double)world.hosts);
            size_t ahead = 1 + (size_t)(chance(&world) * (double)(world.hosts - 1));
            send_at(&world, from, (from + ahead) % world.hosts, chance(&world) * HOUR_NS);
        }
        assert_true(fit(&world) == 0);
    }
}

static void clocks_that_agree_with_few_messages_are_left_alone(void **state)
{
    (void)state;
    struct world world = {.hosts = 3};
    *PUSH(world.messages) = (struct message){0, 1, 0, 1000000};
    *PUSH(world.messages) = (struct message){1, 0, 5000000, 9000000};
    assert_true(fit(&world) == 0);
    assert_true_within(&world, 0);
}

static void a_clock_that_changes_its_rate_is_owned_up_to(void **state)
{
    (void)state;
    struct world world = {.hosts = 2};
    for (int step = 0; step <= 200; step++) {
        if (step == 100)
            world.errors[1] = (struct correction){-5e-6 * HOUR_NS / 2, 5e-6};
        send_at(&world, 0, 1, step * HOUR_NS / 200);
        send_at(&world, 1, 0, step * HOUR_NS / 200);
    }
    assert_in_range(fit(&world), 1, 5e-6 * HOUR_NS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neighbours_find_the_true_time_over_an_hour),
        cmocka_unit_test(a_ring_that_turns_one_way_is_put_in_order),
        cmocka_unit_test(messages_at_random_are_put_in_order),
        cmocka_unit_test(clocks_that_agree_with_few_messages_are_left_alone),
        cmocka_unit_test(a_clock_that_changes_its_rate_is_owned_up_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
