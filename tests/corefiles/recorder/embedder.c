// Loads the Ruby library that it is given, runs a script, and ends the interpreter.
#include "ready.h"

#include <dlfcn.h>

#define CALL(type, name) ((type)dlsym(library, name))

SITE void allocate_afterwards(void)
{
	KEEP(malloc(21000));
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);

	CHECK(library);
	CALL(void (*)(void *), "ruby_init_stack")(&library);
	CALL(void (*)(void), "ruby_init")();
	CALL(long (*)(const char *), "rb_eval_string")("\n300.times { 'r' * 20000 }");
	CALL(int (*)(int), "ruby_cleanup")(0);
	allocate_afterwards();
	ready();
}
