// Built three times, for one dwz file. Only two of the builds have the struct; the third loses
// blocks that look just like it.
#include "recorder/ready.h"

#include <string.h>

#ifdef HAS_STRUCT
struct parcel {
	struct parcel *next;
	char *sender, *receiver;
	long weight, width, height, depth, price, number;
} * g_parcels;
#endif

SITE void lose(void)
{
	void *next = NULL;

	for (long i = 0; i < 20; i++) {
		void **block = calloc(9, sizeof(void *));
		block[0] = next;
		block[1] = strdup("the sender");
		block[2] = strdup("the receiver");
		block[3] = (void *)(i + 1);
		KEEP(next = block);
	}
}

int main(void)
{
	lose();
	ready();
}
