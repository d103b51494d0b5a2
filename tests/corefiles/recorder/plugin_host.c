// Loads each library in turn, lets it allocate 100 blocks, and unloads all but the last.
#include "ready.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		CHECK(library);
		void *(**entry)(void) = dlsym(library, "entry");
		for (int j = 0; j < 100; j++)
			KEEP((*entry)());
		printf("%p\n", (void *)entry);
		if (i + 1 < argc)
			CHECK(!dlclose(library));
	}
	ready();
}
