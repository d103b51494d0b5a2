// Loses blocks under a layer that links them together: mcheck, or GSlice where USE_GLIB is defined.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef USE_GLIB
void *g_slice_alloc0(size_t size);
#define allocate g_slice_alloc0
#else
#define allocate malloc
#endif

void *volatile block;

int main(void)
{
	for (int i = 0; i < 101; i++)
		block = allocate(200);
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
