// SPDX-License-Identifier: MIT
// Reads the calling thread's Ruby frames:
//
//   thread-local variable -> thread -> context -> frames -> instruction sequence -> names, lines
//
// Ruby's own functions for this follow the first pointers unchecked, and those dangle while a
// native thread is being reused. The variable is not exported, so it is searched for once. The
// three functions that are called only load a variable, and are called only under a running script.
//
// Instruction sequences and names are objects, which the collector moves and whose pages it
// protects meanwhile. So nothing is read inside the collector, and a thread that has given up the
// lock has the kernel copy them.
#include "ruby_layout.h"
#include "script.h"

#include <pthread.h>

enum {
	MOST_SEARCHES = 64,
	SEARCHED_SLOTS = 64, // modules with thread-local storage, or keys
	SEARCHED_BYTES = 1024,
	NATIVE_THREAD_BYTES = 48,
	MOST_VISITED = 4 * HCR_MOST_SCRIPT_FRAMES, // with those of methods written in C

	FRAME_PC = 0,
	FRAME_ISEQ = 16,
	FRAME_EP = 32,

	// In an object's flags.
	TYPE = 0x1f,
	STRING = 5,
	ARRAY = 7,
	INTERNAL_TYPE = 0xf01f,
	ISEQ = 0x701a,
	EMBEDDED = 1 << 13, // but set in a String that is not
};

static struct {
	const struct hc_ruby_layout *layout;
	const volatile uintptr_t *collector_module; // 0 until the interpreter has started
	int (*has_lock)(void);
	int (*is_collecting)(void);
	size_t (*collections)(void);
	size_t tls_size;
	unsigned searches;
	uint32_t variable; // from the top: one more than its slot, and 16 bits for its offset
} ruby;

static void *(*value_of_key)(pthread_key_t);

// Before glibc 2.34 it is in a library that a program need not have.
static void prepare(void)
{
	value_of_key = (__typeof__(value_of_key))hcr_symbol_first("pthread_getspecific");
}

static bool recognize(const struct hcr_image *image, struct hcr_interpreter *out)
{
	const int *version = HCR_AT(const int, hcr_image_symbol(image, "ruby_api_version"));

	if (!version || !hcr_image_symbol(image, "ruby_init"))
		return false;
	out->major = version[0];
	out->minor = version[1];
	ruby = (__typeof__(ruby)){
		.collector_module = HCR_AT(const uintptr_t, hcr_image_variable(image, "rb_mGC")),
		.has_lock = (int (*)(void))hcr_image_symbol(image, "ruby_thread_has_gvl_p"),
		.is_collecting = (int (*)(void))hcr_image_symbol(image, "rb_during_gc"),
		.collections = (size_t(*)(void))hcr_image_symbol(image, "rb_gc_count"),
		.tls_size = image->tls_size < SEARCHED_BYTES ? image->tls_size : SEARCHED_BYTES};
	for (size_t i = 0; i < hc_ruby_layout_count; i++)
		if (hc_ruby_layouts[i].release == out->major * 10U + out->minor)
			ruby.layout = &hc_ruby_layouts[i];
	out->is_known = ruby.layout && ruby.collector_module && ruby.has_lock &&
			ruby.is_collecting && ruby.collections && (ruby.tls_size || value_of_key);
	return true;
}

// A module's thread-local variables in this thread, or 0 where it has none yet. glibc's table has
// rows of two words, and its length in the row before the first.
static uintptr_t storage_of(unsigned slot)
{
	const uintptr_t *table = NULL;

#if defined(__x86_64__) && defined(__LP64__)
	__asm__ volatile("mov %%fs:8, %0" : "=r"(table));
#elif defined(__aarch64__)
	table = *(const uintptr_t **)__builtin_thread_pointer();
#endif
	if (!table || !slot || slot > table[-2])
		return 0;
	return table[2 * (size_t)slot] == UINTPTR_MAX ? 0 : table[2 * (size_t)slot];
}

// Up to 2.7 the variable is the value of a key.
static uintptr_t read_variable(struct hcr_script_walk *walk, unsigned slot, unsigned offset)
{
	if (!ruby.tls_size)
		return (uintptr_t)value_of_key(slot);
	uintptr_t storage = storage_of(slot);
	return storage ? hcr_script_load(walk, storage + offset) : 0;
}

// From 3.2 the pthread_t lies in a structure of its own, at an offset that varies.
static bool runs_here(struct hcr_script_walk *walk, uintptr_t thread)
{
	const struct hc_ruby_layout *layout = ruby.layout;
	uintptr_t self = (uintptr_t)pthread_self();

	if (!layout->thread.native_thread)
		return hcr_script_load(walk, thread + layout->thread.handle) == self;
	uintptr_t native = hcr_script_load(walk, thread + layout->thread.native_thread);
	for (unsigned at = 0; native && at < NATIVE_THREAD_BYTES; at += sizeof(self))
		if (hcr_script_load(walk, native + at) == self)
			return true;
	return false;
}

// 0 unless `thread` is Ruby's structure for the calling thread.
static uintptr_t context_of(struct hcr_script_walk *walk, uintptr_t thread)
{
	const struct hc_ruby_layout *layout = ruby.layout;
	uintptr_t context = thread ? hcr_script_load(walk, thread + layout->thread.context) : 0;

	return context && hcr_script_load(walk, context + layout->context.thread) == thread &&
			       runs_here(walk, thread)
		       ? context
		       : 0;
}

HCR_RARE static uint32_t search_variable(struct hcr_script_walk *walk)
{
	if (HCR_LOAD(ruby.searches) >= MOST_SEARCHES)
		return 0;
	HCR_ADD(ruby.searches, 1);
	walk->mode = HCR_READ_AFTER_ASKING;
	for (unsigned slot = 0; slot < SEARCHED_SLOTS; slot++) {
		for (unsigned at = 0; !at || at < ruby.tls_size; at += sizeof(uintptr_t)) {
			walk->has_failed = false;
			if (context_of(walk, read_variable(walk, slot, at))) {
				HCR_PUBLISH(ruby.variable, (slot + 1) << 16 | at);
				return (slot + 1) << 16 | at;
			}
		}
	}
	return 0;
}

static bool runs_ruby(struct hcr_script_walk *walk, uintptr_t frame)
{
	// Compiled code fills in little else of a frame for C.
	uint64_t kind =
		hcr_script_load(walk, hcr_script_load(walk, frame + FRAME_EP)) & HC_RUBY_FRAME_KIND;

	return kind != HC_RUBY_FRAME_OF_C_METHOD && kind != HC_RUBY_FRAME_OF_C_BLOCK &&
	       kind != HC_RUBY_FRAME_OF_NOTHING && hcr_script_load(walk, frame + FRAME_ISEQ);
}

// A context begins with  stack | its size in words | innermost frame.  Frames run to the stack's
// end.
static bool find_frames(struct hcr_script_walk *walk, uintptr_t context)
{
	size_t frame_size = ruby.layout->context.frame_size;
	uintptr_t start = hcr_script_load(walk, context);

	walk->end = start + 8 * hcr_script_load(walk, context + 8);
	walk->top = hcr_script_load(walk, context + 16);
	if (!start || walk->top < start || walk->top >= walk->end ||
	    (walk->end - walk->top) % frame_size)
		return false;
	if (walk->end - walk->top > MOST_VISITED * frame_size)
		walk->end = walk->top + MOST_VISITED * frame_size;
	return true;
}

// 0 where none runs Ruby code. One that does vouches for those further out.
static uint64_t sign_frames(struct hcr_script_walk *walk)
{
	struct hcr_script_walk sure = {.mode = HCR_READ_DIRECTLY};
	uint64_t signature = 0;

	for (uintptr_t frame = walk->top; frame < walk->end && !walk->has_failed;
	     frame += ruby.layout->context.frame_size) {
		struct hcr_script_walk *by = signature ? &sure : walk;
		if (runs_ruby(by, frame))
			signature = hcr_mix(signature + hcr_script_load(by, frame + FRAME_ISEQ),
					    hcr_script_load(by, frame + FRAME_PC));
	}
	return signature;
}

// Only the collector frees or moves code, so between two collections its addresses identify it.
static bool begin(struct hcr_script_walk *walk)
{
	uint32_t variable = HCR_LOAD(ruby.variable);

	if (!*ruby.collector_module || (!variable && !(variable = search_variable(walk))))
		return false;
	uintptr_t context =
		context_of(walk, read_variable(walk, (variable >> 16) - 1, variable & 0xffff));
	if (!context || !find_frames(walk, context))
		return false;
	uint64_t signature = sign_frames(walk);
	if (!signature || walk->has_failed)
		return false;
	if (!ruby.has_lock())
		walk->mode = HCR_READ_BY_KERNEL;
	else if (ruby.is_collecting())
		return false;
	walk->signature = hcr_mix(signature, ruby.collections());
	return true;
}

_Static_assert(HCR_LONGEST_PATH + HCR_LONGEST_FUNCTION <=
		       (HCR_MOST_FRAMES - HCR_MOST_SCRIPT_FRAMES) * sizeof(uint64_t),
	       "copies of both names fit behind the script's frames");

static bool read_string(struct hcr_script_walk *walk, uintptr_t string, bool is_path,
			struct hcr_characters *out)
{
	uint64_t flags = hcr_script_load(walk, string), length = hcr_script_load(walk, string + 16);
	uint64_t most = is_path ? HCR_LONGEST_PATH : HCR_LONGEST_FUNCTION;
	uintptr_t start = flags & EMBEDDED ? hcr_script_load(walk, string + 24) : string + 24;

	if ((flags & TYPE) != STRING)
		return false;
	if (!(flags & EMBEDDED) && ruby.layout->release < 32) {
		length = flags >> 14 & 31;
		start = string + 16;
	}
	if (is_path && length > most)
		start += length - most;
	*out = (struct hcr_characters){HCR_AT(const uint8_t, start), length < most ? length : most,
				       0};
	if (walk->mode != HCR_READ_BY_KERNEL)
		return hcr_script_can_read(walk, start, out->count);
	uint8_t *copy = (uint8_t *)&hcr_thread.frames[HCR_MOST_SCRIPT_FRAMES] +
			(is_path ? 0 : HCR_LONGEST_PATH);
	out->start = copy;
	return hcr_system_copy(copy, start, out->count);
}

static uintptr_t path_of(struct hcr_script_walk *walk, uintptr_t body)
{
	uintptr_t path = hcr_script_load(walk, body + HC_RUBY_BODY_PATH);
	uint64_t flags = hcr_script_load(walk, path);

	if ((flags & TYPE) != ARRAY)
		return path;
	return hcr_script_load(walk,
			       flags & EMBEDDED ? path + 16 : hcr_script_load(walk, path + 32));
}

static uint64_t peek(void *walk, uint64_t address)
{
	return hcr_script_load(walk, address);
}

// 0 where it cannot be read, or there is no room.
static uint64_t place_of(struct hcr_script_walk *walk, uintptr_t iseq, uintptr_t pc)
{
	struct hcr_characters file, function;

	if ((hcr_script_load(walk, iseq) & INTERNAL_TYPE) != ISEQ)
		return 0;
	uintptr_t body = hcr_script_load(walk, iseq + 16);
	if (!body || !read_string(walk, path_of(walk, body), true, &file) ||
	    !read_string(walk, hcr_script_load(walk, body + HC_RUBY_BODY_LABEL), false, &function))
		return 0;
	// Compiled code may not have stored its pc yet, which leaves the frame without a line.
	unsigned line = hc_ruby_line_at(ruby.layout, body, pc, peek, walk);
	return walk->has_failed ? 0 : hcr_places_find(HCR_RUBY, &file, &function, line);
}

static void read_frames(struct hcr_script_walk *walk)
{
	struct hcr_script_walk own_stack = {.mode = HCR_READ_DIRECTLY}; // begin() has read it all

	for (uintptr_t frame = walk->top;
	     frame < walk->end && !walk->has_failed && walk->depth < HCR_MOST_SCRIPT_FRAMES;
	     frame += ruby.layout->context.frame_size) {
		if (!runs_ruby(&own_stack, frame))
			continue;
		uint64_t place = place_of(walk, hcr_script_load(&own_stack, frame + FRAME_ISEQ),
					  hcr_script_load(&own_stack, frame + FRAME_PC));
		hcr_thread.frames[walk->depth++] = place;
		walk->has_failed |= !place;
		if (walk->mode == HCR_READ_AFTER_ASKING)
			walk->mode = HCR_READ_DIRECTLY;
	}
}

const struct hcr_script_reader hcr_ruby_reader = {prepare, recognize, begin, read_frames};
