// Buffers that are never written, of which one is lost, beside a list that links through its first
// word.
#include "recorder/ready.h"

enum {
	MANY = 40
};

void *g_buffers[MANY], *g_list;

SITE void allocate(void)
{
	for (int i = 0; i < MANY; i++) {
		void **node = (void **)calloc(1, 160);
		*node = g_list;
		g_list = (void *)node;
		g_buffers[i] = malloc(96);
	}
	for (int i = MANY / 2; i < MANY; i++) {
		for (int other = 0; other < MANY; other++) {
			if (*(void **)g_buffers[other] != g_buffers[i])
				continue;
			printf("%p\n", g_buffers[i]);
			g_buffers[i] = NULL;
			return;
		}
	}
}

SITE void wipe_stack(void)
{
	char below[1 << 14] = {0};

	KEEP(below);
}

int main(void)
{
	allocate();
	wipe_stack();
	ready();
	return 0;
}
