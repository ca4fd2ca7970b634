/* The small parts that everything else leans on. */
#include "analysis/records/histogram.h"
#include "common/map.h"
#include "common/target.h"
#include "common/units.h"

#include <elf.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static void a_bucket_is_within_two_percent(void **state)
{
    (void)state;
    for (uint64_t value = 0; value < 1ULL << 62; value += 1 + value / 97) {
        uint64_t middle = histogram_value(histogram_bucket(value));
        assert_true((middle > value ? middle - value : value - middle) <= value / 60);
    }
    assert_true(histogram_bucket(UINT64_MAX) < HISTOGRAM_BUCKETS);
}

static void a_map_agrees_with_an_array(void **state)
{
    (void)state;
    void *expected[500] = {0};
    struct map map = {0};
    for (uint64_t step = 1, seed = 1; step < 100000; step++) {
        seed = seed * 6364136223846793005ULL + 1;
        uint64_t key = (seed >> 33) % LENGTH(expected);
        assert_ptr_equal(map_get(&map, key << 12), expected[key]);
        if (seed >> 63)
            assert_ptr_equal(map_take(&map, key << 12), expected[key]);
        else
            assert_true(map_put(&map, key << 12, (void *)step));
        expected[key] = seed >> 63 ? NULL : (void *)step;
    }
    map_clear(&map, NULL);
}

static void numbers_are_written_as_printf_does(void **state)
{
    (void)state;
    char ours[NUMBER_SIZE + 1], theirs[NUMBER_SIZE + 1];
    for (uint64_t power = 1, digits = 0; digits < 20; power *= 10, digits++) {
        for (uint64_t value = power - 1; value <= power + 1; value++) {
            *write_unsigned(ours, value) = '\0';
            snprintf(theirs, sizeof theirs, "%llu", (unsigned long long)value);
            assert_string_equal(ours, theirs);
            *write_signed(ours, (int64_t)-value) = '\0';
            snprintf(theirs, sizeof theirs, "%lld", (long long)-value);
            assert_string_equal(ours, theirs);
            *write_hex(ours, value) = '\0';
            snprintf(theirs, sizeof theirs, "0x%llx", (unsigned long long)value);
            assert_string_equal(ours, theirs);
        }
    }
}

static void units_are_read_as_typed(void **state)
{
    (void)state;
    uint64_t value;
    assert_true(parse_duration("250us", &value) && value == 250000);
    assert_true(parse_duration(" 1.5 S\r", &value) && value == 1500000000);
    assert_true(parse_duration("2", &value) && value == 2000000000);
    assert_true(parse_duration(".5m", &value) && value == 30000000000);
    assert_true(parse_size("2G", &value) && value == 2ULL << 30);
    assert_true(parse_size("1.5 kib", &value) && value == 1536);
    const char *const wrong[] = {"",      "ms",  "-1s",         "1,5s",
                                 "1.2.3", "1e9", "1 fortnight", "99999999999999h"};
    for (size_t i = 0; i < LENGTH(wrong); i++)
        assert_false(parse_duration(wrong[i], &value));
}

static void a_program_for_another_processor_is_known(void **state)
{
    (void)state;
    Elf64_Ehdr header;
    char path[32];
    int own = open("/proc/self/exe", O_RDONLY), copy = memfd_create("program", 0);
    assert_int_equal(read(own, &header, sizeof header), sizeof header);
    header.e_machine = EM_S390;
    assert_int_equal(write(copy, &header, sizeof header), sizeof header);
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    assert_int_equal(target_inspect(path), TARGET_FOREIGN);
    assert_int_equal(target_inspect("/proc/self/exe"), TARGET_DYNAMIC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_is_within_two_percent),
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(numbers_are_written_as_printf_does),
        cmocka_unit_test(units_are_read_as_typed),
        cmocka_unit_test(a_program_for_another_processor_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
