// Built twice, with different names for NAME, into libraries of the same layout.
#include "ready.h"

SITE void *NAME(void)
{
	void *block = malloc(200);

	KEEP(block);
	return block;
}

void *(*entry)(void) = NAME;
