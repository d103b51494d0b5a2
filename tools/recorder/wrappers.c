// SPDX-License-Identifier: MIT
// The malloc family. Each function passes its arguments on unchanged, so blocks, sizes and errors
// are the C library's own.
#include "recorder.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))
// Its frame must lie below the wrapper's, where hcr_scrub() reaches it. What it calls is inlined.
#define APART __attribute__((noinline, flatten))

// glibc's other names for them, which serve while the real ones are being looked up.
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void *__libc_valloc(size_t size);
void *__libc_pvalloc(size_t size);
void __libc_free(void *block);
// C23.
void free_sized(void *ptr, size_t size);
void free_aligned_sized(void *ptr, size_t alignment, size_t size);

extern const char _end[] __attribute__((visibility("hidden")));

_Alignas(HCR_HEADER_ALIGN) struct hcr_header hcr_header = {
	.preamble = {.magic = HCR_MAGIC, .version = HCR_VERSION}};
__thread struct hcr_thread hcr_thread __attribute__((tls_model("initial-exec")));

static struct {
	void *(*malloc)(size_t);
	void (*free)(void *);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void *(*memalign)(size_t, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	void *(*valloc)(size_t);
	void *(*pvalloc)(size_t);
	int (*posix_memalign)(void **, size_t, size_t);
	size_t (*malloc_usable_size)(void *);
	int (*dlclose)(void *);
} next = {.malloc = __libc_malloc,
	  .free = __libc_free,
	  .calloc = __libc_calloc,
	  .realloc = __libc_realloc,
	  .memalign = __libc_memalign,
	  .aligned_alloc = __libc_memalign,
	  .valloc = __libc_valloc,
	  .pvalloc = __libc_pvalloc};

static bool has_started, is_recording;

#define LOOK_UP(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))

// Creating a thread allocates, so there is only one when this runs.
HCR_RARE static void start(void)
{
	int saved = errno;

	has_started = true;
	LOOK_UP(malloc);
	LOOK_UP(free);
	LOOK_UP(calloc);
	LOOK_UP(realloc);
	LOOK_UP(memalign);
	LOOK_UP(aligned_alloc);
	LOOK_UP(valloc);
	LOOK_UP(pvalloc);
	LOOK_UP(posix_memalign);
	LOOK_UP(malloc_usable_size);
	LOOK_UP(dlclose);

	struct hcr_settings settings = hcr_settings_read();
	hcr_timeline_start();
	is_recording = hcr_locks_start() && hcr_unwind_start() &&
		       hcr_stacks_start(settings.depth) &&
		       hcr_blocks_start(settings.sample_interval);
	hcr_sample_below = hcr_sample_limit(settings.sample_interval);
	hcr_header.sample_interval = settings.sample_interval;
	hcr_header.preamble.data_end = (uintptr_t)_end;
	HCR_PUBLISH(hcr_header.preamble.self, (uintptr_t)&hcr_header);
	errno = saved;
	hcr_scrub_deep();
}

// Other libraries' constructors run first, and usually allocate.
__attribute__((constructor)) static void start_once(void)
{
	if (!has_started)
		start();
}

// False in a signal handler that interrupted the recorder, which may be holding a lock.
static bool enter(void)
{
	if (!is_recording)
		return false;
	if (hcr_thread.is_busy) {
		HCR_ADD(hcr_header.missed, 1);
		return false;
	}
	hcr_thread.is_busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return true;
}

static void leave(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	hcr_thread.is_busy = false;
}

static bool add_note(void *block, size_t size, const struct hcr_cursor *cursor)
{
	struct hcr_stack *stack = hcr_stacks_find(cursor);

	if (!stack)
		return false;
	uint64_t time = hcr_timeline_advance();
	uint64_t weight = hcr_weight(hcr_header.sample_interval, size);
	if (time < HCR_LOAD(stack->first_time))
		HCR_PUBLISH(stack->first_time, time);
	HCR_ADD(stack->count, weight);
	HCR_ADD(stack->bytes, hcr_weighted(weight, size));
	hcr_blocks_add(block,
		       (struct hcr_note){hcr_entry(hcr_key(~(uintptr_t)block), stack->id, size),
					 hcr_stamp(time)});
	return true;
}

// For a request that the sampler did not pass. The plain pointer stays in a register throughout,
// so a core that is taken meanwhile does not show the block as leaked.
__attribute__((always_inline)) static inline void *record(void *block, size_t size)
{
	if (hcr_sampler_takes(size) && block && enter()) {
		struct hcr_cursor cursor;
		hcr_cursor_set(&cursor);
		if (!add_note(block, size, &cursor))
			HCR_ADD(hcr_header.missed, 1);
		leave();
	}
	return block;
}

APART static void *allocate(size_t size, void *(**function)(size_t))
{
	start_once();
	return record((*function)(size), size);
}

APART static void *allocate_with(size_t first, size_t second, size_t size,
				 void *(**function)(size_t, size_t))
{
	start_once();
	return record((*function)(first, second), size);
}

APART static void *reallocate(void *block, size_t size, bool is_passed)
{
	struct hcr_note note = {0};

	start_once();
	if (block && enter()) {
		note = hcr_blocks_take(block);
		leave();
	}
	void *moved = next.realloc(block, size);

	if (!moved && size && note.entry && enter()) { // the old block stays
		hcr_blocks_add(block, note);
		leave();
	}
	return is_passed ? moved : record(moved, size);
}

APART static int allocate_into(void **out, size_t alignment, size_t size)
{
	start_once();
	int error = next.posix_memalign(out, alignment, size);
	record(error ? NULL : *out, size);
	return error;
}

// The note goes first, since another thread may be given the address at once.
APART static void release(void *block)
{
	if (block && enter()) {
		__builtin_prefetch((const size_t *)block - 1); // for free()
		hcr_blocks_remove(block);
		leave();
	}
	next.free(block);
}

EXPORT void *malloc(size_t size)
{
	return hcr_sampler_passes(size) ? next.malloc(size)
					: hcr_scrub(allocate(size, &next.malloc));
}

EXPORT void free(void *ptr)
{
	if (!hcr_filter_has(ptr)) {
		next.free(ptr);
		return;
	}
	release(ptr);
	hcr_scrub(NULL);
}

// Where the product overflows, the call fails and nothing is recorded.
EXPORT void *calloc(size_t nmemb, size_t size)
{
	if (hcr_sampler_passes(nmemb * size))
		return next.calloc(nmemb, size);
	return hcr_scrub(allocate_with(nmemb, size, nmemb * size, &next.calloc));
}

EXPORT void *realloc(void *ptr, size_t size)
{
	bool is_passed = hcr_sampler_passes(size);

	if (is_passed && !hcr_filter_has(ptr))
		return next.realloc(ptr, size);
	return hcr_scrub(reallocate(ptr, size, is_passed));
}

EXPORT void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
	size_t total;

	if (!__builtin_mul_overflow(nmemb, size, &total))
		return realloc(ptr, total);
	errno = ENOMEM;
	return NULL;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	if (hcr_sampler_passes(size))
		return next.memalign(alignment, size);
	return hcr_scrub(allocate_with(alignment, size, size, &next.memalign));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	if (hcr_sampler_passes(size))
		return next.aligned_alloc(alignment, size);
	return hcr_scrub(allocate_with(alignment, size, size, &next.aligned_alloc));
}

EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	if (hcr_sampler_passes(size))
		return next.posix_memalign(memptr, alignment, size);
	int error = allocate_into(memptr, alignment, size);
	hcr_scrub(NULL);
	return error;
}

EXPORT void *valloc(size_t size)
{
	return hcr_sampler_passes(size) ? next.valloc(size)
					: hcr_scrub(allocate(size, &next.valloc));
}

EXPORT void *pvalloc(size_t size)
{
	return hcr_sampler_passes(size) ? next.pvalloc(size)
					: hcr_scrub(allocate(size, &next.pvalloc));
}

EXPORT void free_sized(void *ptr, size_t size)
{
	(void)size;
	free(ptr);
}

EXPORT void free_aligned_sized(void *ptr, size_t alignment, size_t size)
{
	(void)alignment;
	free_sized(ptr, size);
}

EXPORT size_t malloc_usable_size(void *ptr)
{
	start_once();
	return next.malloc_usable_size(ptr);
}

EXPORT int dlclose(void *handle)
{
	start_once();
	int result = next.dlclose(handle);
	if (is_recording)
		hcr_stacks_check_modules();
	return result;
}
