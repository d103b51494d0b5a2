#include "unit.h"

#include <string.h>

void assert_ok(struct hc_error *error)
{
	if (error)
		fail_msg("unexpected error: %s", error->message);
}

void assert_fails_with(struct hc_error *error, const char *part_of_message)
{
	const char *message = error ? error->message : "no error";

	if (!error || !strstr(message, part_of_message))
		fail_msg("expected an error with '%s', got: %s", part_of_message, message);
	hc_error_destroy(error);
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 24) % bound;
}
