// What every unit test includes.
#pragma once

#include <heapcore/util/error.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

// Each consumes the error.
void assert_ok(struct hc_error *error);
void assert_fails_with(struct hc_error *error, const char *part_of_message);

// A seeded generator, so that a failing case comes back on the next run.
uint64_t random_below(uint64_t *seed, uint64_t bound);
