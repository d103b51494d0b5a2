// Exports what the recorder takes for Python, or for RUBY, of the release MINOR, with every pointer
// dangling, as in an interpreter that is starting or ending.
#include "ready.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#ifndef MINOR
#define MINOR 11
#endif

// As in Python 3.11 and Ruby 3.1.
enum {
	TYPE_SIZE = 904,
	PYTHON_FRAME = 56 / 8,
	PYTHON_HANDLE = 152 / 8,
	RUBY_CONTEXT = 40 / 8,
	RUBY_HANDLE = 80 / 8,
	RUBY_THREAD = 48 / 8,
};

#ifdef RUBY
const int ruby_api_version[3] = {3, MINOR, 0};
uintptr_t rb_mGC = 1;
int ruby_init(void), ruby_thread_has_gvl_p(void), rb_during_gc(void), rb_gc_count(void);
#else
const unsigned long Py_Version = 3 << 24 | MINOR << 16;
uintptr_t PyType_Type[8] = {1, (uintptr_t)PyType_Type, 0, 0, TYPE_SIZE}, PyCode_Type[8];
int Py_IsInitialized(void), Py_InitializeFromConfig(void);
void *PyGILState_GetThisThreadState(void);
#endif

static __thread void *volatile state;

#define RETURNING(name, value) \
	int name(void)         \
	{                      \
		return value;  \
	}

#ifdef RUBY
RETURNING(ruby_init, 0)
RETURNING(ruby_thread_has_gvl_p, 1)
RETURNING(rb_during_gc, 0)
RETURNING(rb_gc_count, 0)
#else
RETURNING(Py_IsInitialized, 1)
RETURNING(Py_InitializeFromConfig, 0)

void *PyGILState_GetThisThreadState(void)
{
	return state;
}
#endif

SITE void allocate(int depth)
{
	if (depth)
		allocate(depth - 1);
	else
		KEEP(malloc(700));
	KEEP(depth);
}

int main(void)
{
	uintptr_t gone =
		(uintptr_t)mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t thread[32] = {0}, next[32] = {0};

	thread[PYTHON_HANDLE] = thread[RUBY_HANDLE] = (uintptr_t)pthread_self();
	for (int links = 0; links < 3; links++) {
		state = links ? thread : (void *)gone;
		thread[PYTHON_FRAME] = thread[RUBY_CONTEXT] = links > 1 ? (uintptr_t)next : gone;
#ifdef RUBY
		next[0] = next[2] = gone; // a stack of ten frames
		next[1] = 80;
#else
		next[1] = gone; // the innermost frame
#endif
		next[RUBY_THREAD] = (uintptr_t)thread;
		for (int i = 0; i < 100; i++)
			allocate(10);
	}
	ready();
}
