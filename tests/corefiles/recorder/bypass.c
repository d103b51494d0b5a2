// Frees blocks by a way that a preloaded library does not normally see, and then allocates as many
// of the same size. Arguments: the way, and for "deepbind" this file built with -DPLUGIN.
#include "ready.h"

#ifdef PLUGIN

void *plugin_allocate(size_t size)
{
	void *block = malloc(size);

	KEEP(block);
	return block;
}

void plugin_release(void *block)
{
	free(block);
}

#else

#include <dlfcn.h>
#include <string.h>

enum {
	BLOCKS = 3000, // more than the recorder's cache of recent blocks holds
	SIZE = 200,
};

void *blocks[BLOCKS];

SITE void first_owner(void)
{
	for (size_t i = 0; i < BLOCKS; i++)
		blocks[i] = malloc(SIZE);
}

SITE void second_owner(void *(*allocate)(size_t), void (*release)(void *))
{
	CHECK(allocate && release);
	for (size_t i = 0; i < BLOCKS; i++)
		release(blocks[i]);
	for (size_t i = 0; i < BLOCKS; i++)
		blocks[i] = allocate(SIZE);
}

void __libc_free(void *block);
// Its address is taken before the recorder starts, so the recorder cannot see calls through it.
static void (*volatile const unseen_free)(void *) = __libc_free;

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	int is_deep = strcmp(argv[1], "deepbind") == 0;
	void *library = is_deep ? dlopen(argv[2], RTLD_LAZY | RTLD_DEEPBIND)
				: dlopen("libc.so.6", RTLD_NOW);

	CHECK(library);
	first_owner();
	if (is_deep)
		second_owner(dlsym(library, "plugin_allocate"), dlsym(library, "plugin_release"));
	else if (strcmp(argv[1], "handle") == 0)
		second_owner(dlsym(library, "malloc"), dlsym(library, "free"));
	else
		second_owner(malloc, unseen_free);
	ready();
}

#endif
