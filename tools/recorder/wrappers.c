// SPDX-License-Identifier: MIT
// All that the library exports: the malloc family, and three calls that it must know of. Each
// function passes its arguments on unchanged, so blocks, sizes and errors are the C library's own.
#include "attached.h"
#include "bounds.h"
#include "frees.h"
#include "symbols.h"
#include "system.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define EXPORT __attribute__((visibility("default")))
#define CALLER ((uintptr_t)__builtin_return_address(0) & HCR_PC_MASK)
// Its frame must lie below the wrapper's, where hcr_scrub() reaches it. What it calls is inlined.
// It aligns the stack, as hand-written callers may not have.
#ifdef __x86_64__
#define APART __attribute__((noinline, flatten, force_align_arg_pointer))
#else
#define APART __attribute__((noinline, flatten))
#endif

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
// With fixed arguments, since a variadic function would leave copies of them all on the stack.
int wrap_prctl(int option, long second, long third, long fourth, long fifth) __asm__("prctl");
long wrap_syscall(long number, long first, long second, long third, long fourth, long fifth,
		  long sixth) __asm__("syscall");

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
	int (*prctl)(int, ...);
	long (*syscall)(long, ...);
} next = {.malloc = __libc_malloc,
	  .free = __libc_free,
	  .calloc = __libc_calloc,
	  .realloc = __libc_realloc,
	  .memalign = __libc_memalign,
	  .aligned_alloc = __libc_memalign,
	  .valloc = __libc_valloc,
	  .pvalloc = __libc_pvalloc};

static bool has_started, is_recording;

#define LOOK_UP(name) (next.name = (__typeof__(next.name))hcr_symbol_next(#name))

#define BINDING(name, function, is_required)                                       \
	{                                                                          \
		name, (uintptr_t)(function), (uintptr_t)next.function, is_required \
	}

static bool rebind_libc(void)
{
	const struct hcr_binding bindings[] = {
		BINDING("malloc", malloc, true),
		BINDING("free", free, true),
		BINDING("calloc", calloc, true),
		BINDING("realloc", realloc, true),
		BINDING("memalign", memalign, true),
		BINDING("aligned_alloc", aligned_alloc, true),
		BINDING("valloc", valloc, true),
		BINDING("pvalloc", pvalloc, true),
		BINDING("posix_memalign", posix_memalign, true),
		BINDING("cfree", free, false),
		BINDING("__libc_malloc", malloc, false),
		BINDING("__libc_free", free, false),
		BINDING("__libc_calloc", calloc, false),
		BINDING("__libc_realloc", realloc, false),
		BINDING("__libc_memalign", memalign, false),
		BINDING("__libc_valloc", valloc, false),
		BINDING("__libc_pvalloc", pvalloc, false),
		BINDING("dlclose", dlclose, false),
		{"prctl", (uintptr_t)wrap_prctl, (uintptr_t)next.prctl, false},
		{"syscall", (uintptr_t)wrap_syscall, (uintptr_t)next.syscall, false},
	};

	return hcr_rebind(bindings, sizeof(bindings) / sizeof(*bindings));
}

// Creating a thread allocates, so there is only one when this runs; or heapcore holds the others.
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
	LOOK_UP(prctl);
	LOOK_UP(syscall);
	hcr_system_start(next.syscall);

	struct hcr_settings settings = hcr_settings_read();
	hcr_header.stack_memory = settings.stack_memory;
	hcr_interpreters_start();
	hcr_timeline_start();
	hcr_bounds_start();
	hcr_modules_start();
	is_recording = hcr_locks_start() && hcr_unwind_start() &&
		       hcr_stacks_start(settings.depth) &&
		       hcr_blocks_start(settings.sample_interval);
	hcr_header.is_attached = hcr_attachment.is_loaded_late;
	hcr_frees_have_stacks = settings.frees_have_stacks;
	if (is_recording && !settings.sample_interval && !hcr_header.is_attached)
		hcr_frees_start();
	hcr_header.can_be_bypassed = !hcr_header.is_attached && !rebind_libc();
	hcr_sample_below = hcr_sample_limit(settings.sample_interval);
	hcr_header.sample_interval = settings.sample_interval;
	hcr_header.preamble.data_end = (uintptr_t)_end;
	HCR_PUBLISH(hcr_header.preamble.self, (uintptr_t)&hcr_header);
	errno = saved;
	hcr_scrub_start_up();
}

// The library asks to be initialized first, but only one can be, and the others may allocate.
__attribute__((constructor)) static void start_once(void)
{
	if (!has_started && !hcr_attachment.is_loaded_late)
		start();
}

bool hcr_start_late(void)
{
	start();
	return is_recording;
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

// An earlier block at the address may have been freed unseen, and must not lend its stack.
HCR_RARE static void leave_unrecorded(const void *block)
{
	hcr_blocks_remove(block);
	hcr_scrub_deeper();
}

static void add_note(void *block, size_t size, enum hcr_function called,
		     const struct hcr_cursor *cursor)
{
	struct hcr_stack *stack = hcr_stacks_find(cursor);

	if (!stack) {
		leave_unrecorded(block);
		return;
	}
	if (HCR_LOAD(stack->writers_flags) != HCR_STACK_IS_NATIVE)
		stack = hcr_script_join(stack, size);
	uint64_t time = hcr_timeline_advance();
	uint64_t weight = hcr_weight(hcr_header.sample_interval, size);
	if (time < HCR_LOAD(stack->first_time))
		HCR_PUBLISH(stack->first_time, time);
	if (HCR_LOAD(stack->function) != called)
		HCR_PUBLISH(stack->function, called);
	HCR_ADD(stack->count, weight);
	HCR_ADD(stack->bytes, hcr_weighted(weight, size));
	hcr_blocks_add(block,
		       (struct hcr_note){hcr_entry(hcr_key(~(uintptr_t)block), stack->id, size),
					 hcr_stamp(time)});
}

// For a request that the sampler did not pass. The plain pointer stays in a register throughout,
// so a core that is taken meanwhile does not show the block as leaked.
__attribute__((always_inline)) static inline void *record(void *block, size_t size,
							  enum hcr_function called)
{
	if (hcr_sampler_takes(size) && block && enter()) {
		struct hcr_cursor cursor;
		hcr_cursor_set(&cursor);
		add_note(block, size, called, &cursor);
		leave();
	}
	return block;
}

APART static void *allocate(size_t size, void *(**function)(size_t), enum hcr_function called)
{
	start_once();
	return record((*function)(size), size, called);
}

APART static void *allocate_with(size_t first, size_t second, size_t size,
				 void *(**function)(size_t, size_t), enum hcr_function called)
{
	start_once();
	return record((*function)(first, second), size, called);
}

APART static void *reallocate(void *block, size_t size, bool is_passed, uintptr_t caller)
{
	struct hcr_note note = {0};

	start_once();
	if (block && enter()) {
		note = hcr_blocks_take(block);
		hcr_frees_add(block, note.entry, caller);
		leave();
	}
	void *moved = next.realloc(block, size);

	if (!moved && size && note.entry && enter()) { // the old block stays
		hcr_blocks_add(block, note);
		leave();
	}
	return is_passed ? moved : record(moved, size, HCR_REALLOC);
}

APART static int allocate_into(void **out, size_t alignment, size_t size)
{
	start_once();
	int error = next.posix_memalign(out, alignment, size);
	record(error ? NULL : *out, size, HCR_POSIX_MEMALIGN);
	return error;
}

APART static void *note_allocated(void *block, size_t size, enum hcr_function called)
{
	return record(block, size, called);
}

void hcr_note_allocated(void *block, size_t size, enum hcr_function called)
{
	if (!hcr_sampler_passes(size))
		hcr_scrub(note_allocated(block, size, called));
}

void hcr_note_freed(void *block)
{
	if (hcr_filter_has(block) && enter()) {
		hcr_blocks_remove(block);
		leave();
	}
}

// The note goes first, since another thread may be given the address at once.
APART static void release(void *block, uintptr_t caller)
{
	if (block && enter()) {
		__builtin_prefetch((const size_t *)block - 1); // for free()
		hcr_frees_add(block, hcr_blocks_remove(block), caller);
		leave();
	}
	next.free(block);
}

EXPORT void *malloc(size_t size)
{
	return hcr_sampler_passes(size) ? next.malloc(size)
					: hcr_scrub(allocate(size, &next.malloc, HCR_MALLOC));
}

EXPORT void free(void *ptr)
{
	if (!hcr_filter_has(ptr)) {
		next.free(ptr);
		return;
	}
	release(ptr, CALLER);
	hcr_scrub(NULL);
}

// Where the product overflows, the call fails and nothing is recorded.
EXPORT void *calloc(size_t nmemb, size_t size)
{
	if (hcr_sampler_passes(nmemb * size))
		return next.calloc(nmemb, size);
	return hcr_scrub(allocate_with(nmemb, size, nmemb * size, &next.calloc, HCR_CALLOC));
}

EXPORT void *realloc(void *ptr, size_t size)
{
	bool is_passed = hcr_sampler_passes(size);

	if (is_passed && !hcr_filter_has(ptr))
		return next.realloc(ptr, size);
	return hcr_scrub(reallocate(ptr, size, is_passed, CALLER));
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
	return hcr_scrub(allocate_with(alignment, size, size, &next.memalign, HCR_MEMALIGN));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	if (hcr_sampler_passes(size))
		return next.aligned_alloc(alignment, size);
	return hcr_scrub(
		allocate_with(alignment, size, size, &next.aligned_alloc, HCR_ALIGNED_ALLOC));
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
					: hcr_scrub(allocate(size, &next.valloc, HCR_VALLOC));
}

EXPORT void *pvalloc(size_t size)
{
	return hcr_sampler_passes(size) ? next.pvalloc(size)
					: hcr_scrub(allocate(size, &next.pvalloc, HCR_PVALLOC));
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

static long pass_on(bool is_by_prctl, const long *call)
{
	return is_by_prctl ? next.prctl((int)call[1], call[2], call[3], call[4], call[5])
			   : next.syscall(call[0], call[1], call[2], call[3], call[4], call[5], 0L);
}

long hcr_follow_restriction(bool is_by_prctl, const long *call)
{
	start_once();
	struct hcr_restriction restriction =
		hcr_sandbox_classify(call[0], call[1], call[2], call[3]);
	if (restriction.kind == HCR_RESTRICTS_NOTHING)
		return pass_on(is_by_prctl, call);

	bool has_entered = enter();
	hcr_sandbox_prepare(&restriction, has_entered);
	long result = pass_on(is_by_prctl, call);
	hcr_sandbox_finish(&restriction, result, has_entered);
	if (has_entered)
		leave();
	return result;
}

EXPORT int wrap_prctl(int option, long second, long third, long fourth, long fifth)
{
	return (int)hcr_follow_restriction(
		true, (long[]){SYS_prctl, option, second, third, fourth, fifth});
}

// Apart, so that the usual system call stores none of its arguments.
__attribute__((noinline)) static long follow_syscall(long number, long first, long second,
						     long third, long fourth, long fifth)
{
	return hcr_follow_restriction(false, (long[]){number, first, second, third, fourth, fifth});
}

__attribute__((noinline)) static long start_and_call(long number, long first, long second,
						     long third, long fourth, long fifth,
						     long sixth)
{
	start_once();
	return next.syscall(number, first, second, third, fourth, fifth, sixth);
}

EXPORT long wrap_syscall(long number, long first, long second, long third, long fourth, long fifth,
			 long sixth)
{
	if (number == SYS_prctl || number == SYS_seccomp)
		return follow_syscall(number, first, second, third, fourth, fifth);
	long result = has_started
			      ? next.syscall(number, first, second, third, fourth, fifth, sixth)
			      : start_and_call(number, first, second, third, fourth, fifth, sixth);
	// No tail call: that would write `sixth` back to the stack. If the caller passed fewer, the
	// word is one of its variables, which another thread may just have changed.
	__asm__ volatile("");
	return result;
}
