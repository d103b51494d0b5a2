#include "runtime/ruby/frames.h"

enum {
	LARGEST_STACK = 1 << 28, // in words
	SCOPE_IS_OUTERMOST = 2,
};

uint64_t hc_ruby_thread_context(const struct hc_ruby *ruby, uint64_t thread)
{
	uint64_t context = hc_mem_peek(ruby->mem, thread + ruby->layout->thread.context);

	return context && hc_mem_peek(ruby->mem, context + ruby->layout->context.thread) == thread
		       ? context
		       : 0;
}

uint64_t hc_ruby_fiber_context(const struct hc_ruby *ruby, uint64_t fiber)
{
	uint64_t context = fiber + ruby->context_in_fiber;

	if (!fiber || hc_mem_peek(ruby->mem, context + ruby->layout->context.fiber) != fiber)
		return 0;
	uint64_t thread = hc_mem_peek(ruby->mem, context + ruby->layout->context.thread);
	return hc_mem_peek(ruby->mem, thread + ruby->layout->thread.vm) == ruby->vm ? context : 0;
}

// A pthread_t is the address of the thread's control block. From 3.2 it lies in a structure of its
// own, at an offset that varies.
static const struct hc_thread *native_thread(const struct hc_ruby *ruby, uint64_t thread)
{
	const struct hc_ruby_layout *layout = ruby->layout;
	struct hc_range place = {thread + layout->thread.handle,
				 thread + layout->thread.handle + 8};

	if (layout->thread.native_thread) {
		place.start = hc_mem_peek(ruby->mem, thread + layout->thread.native_thread);
		place.end = place.start + 48;
	}
	for (struct hc_words words = {.mem = ruby->mem, .rest = place}; hc_words_next(&words);)
		HC_EACH(storage, &ruby->process->storage)
			if (storage->control_block == words.value)
				return storage->thread;
	return NULL;
}

static int compare_threads(const void *left, const void *right)
{
	const struct hc_ruby_thread *a = left, *b = right;

	return HC_COMPARE(a->native ? a->native->tid : UINT32_MAX,
			  b->native ? b->native->tid : UINT32_MAX)
		       ?: HC_COMPARE(a->object, b->object);
}

void hc_ruby_find_threads(struct hc_ruby *ruby)
{
	HC_EACH(address, &ruby->data_objects) {
		struct hc_ruby_object object = hc_ruby_object(ruby, *address);
		uint64_t data = hc_ruby_data(ruby, &object).address;
		bool is_thread = hc_mem_peek(ruby->mem, data + 16) == *address &&
				 hc_mem_peek(ruby->mem, data + ruby->layout->thread.vm) == ruby->vm;
		uint64_t context = is_thread ? hc_ruby_thread_context(ruby, data)
					     : hc_ruby_fiber_context(ruby, data);
		if (is_thread && context && !hc_mem_peek(ruby->mem, context))
			HC_PUSH(&ruby->ended_threads, data);
		if (!context || !hc_ruby_stack(ruby, context).whole.end)
			continue;
		HC_PUSH(&ruby->contexts, context);
		if (is_thread)
			HC_PUSH(&ruby->threads, {*address, context, native_thread(ruby, data)});
	}
	HC_SORT(&ruby->threads, compare_threads);
}

// A context begins with  stack | its size in words | innermost frame
struct hc_ruby_stack hc_ruby_stack(const struct hc_ruby *ruby, uint64_t context)
{
	uint64_t start = hc_mem_peek(ruby->mem, context),
		 size = hc_mem_peek(ruby->mem, context + 8),
		 frame = hc_mem_peek(ruby->mem, context + 16), end = start + 8 * size, top = start;

	if (!start || start % 8 || size > LARGEST_STACK || frame < start || frame >= end ||
	    (end - frame) % ruby->layout->context.frame_size ||
	    !hc_mem_view(ruby->mem, frame, end - frame))
		return (struct hc_ruby_stack){0};
	top = HC_MAX(top, hc_mem_peek(ruby->mem, frame + 8));
	if (top > frame)
		return (struct hc_ruby_stack){0};
	return (struct hc_ruby_stack){{start, end}, {start, top}, {frame, end}};
}

bool hc_ruby_frame(const struct hc_ruby *ruby, const struct hc_ruby_stack *stack, size_t index,
		   struct hc_ruby_frame *out)
{
	uint64_t address = stack->frames.start + index * ruby->layout->context.frame_size, words[5];

	if (address >= stack->frames.end || !hc_mem_read(ruby->mem, address, words, sizeof(words)))
		return false;
	// Compiled code does not fill in all of a frame for C.
	uint64_t kind = hc_mem_peek(ruby->mem, words[4]) & HC_RUBY_FRAME_KIND;
	bool runs_ruby = kind != HC_RUBY_FRAME_OF_C_METHOD && kind != HC_RUBY_FRAME_OF_C_BLOCK &&
			 hc_ruby_iseq_body(ruby, words[2]);
	*out = (struct hc_ruby_frame){address, words[0], runs_ruby ? words[2] : 0, words[3],
				      words[4]};
	return true;
}

uint64_t hc_ruby_frame_label(const struct hc_ruby *ruby, const struct hc_ruby_frame *frame)
{
	if (frame->iseq)
		return hc_mem_peek(ruby->mem,
				   hc_ruby_iseq_body(ruby, frame->iseq) + HC_RUBY_BODY_LABEL);
	struct hc_ruby_object method = hc_ruby_object(ruby, hc_mem_peek(ruby->mem, frame->ep - 16));
	return method.type == HC_RUBY_METHOD
		       ? hc_ruby_name(ruby, hc_ruby_serial(hc_ruby_word(&method, 24)))
		       : 0;
}

struct hc_ruby_locals hc_ruby_locals(const struct hc_ruby *ruby, uint64_t iseq, uint64_t ep)
{
	uint64_t body = hc_ruby_iseq_body(ruby, iseq);

	if (!body)
		return (struct hc_ruby_locals){0};
	uint64_t count = hc_mem_peek32(ruby->mem, body + ruby->layout->iseq.local_count),
		 ids = hc_mem_peek(ruby->mem, body + ruby->layout->iseq.local_names);
	return (struct hc_ruby_locals){hc_ruby_values(ruby, ep - 8 * (count + 2), count),
				       hc_ruby_values(ruby, ids, count)};
}

uint64_t hc_ruby_local_name(const struct hc_ruby *ruby, const struct hc_ruby_locals *locals,
			    uint64_t index)
{
	return hc_ruby_name(ruby, hc_ruby_serial(hc_ruby_value_at(ruby, &locals->ids, index)));
}

// iseq (at 8) | ep | values | their count
struct hc_ruby_object hc_ruby_environment(const struct hc_ruby *ruby, uint64_t ep)
{
	struct hc_ruby_object object = hc_ruby_object(ruby, hc_mem_peek(ruby->mem, ep + 8));

	return object.type == HC_RUBY_ENVIRONMENT && hc_ruby_word(&object, 16) == ep
		       ? object
		       : (struct hc_ruby_object){0};
}

uint64_t hc_ruby_outer_ep(const struct hc_ruby *ruby, uint64_t ep)
{
	return hc_mem_peek(ruby->mem, ep) & SCOPE_IS_OUTERMOST
		       ? 0
		       : hc_mem_peek(ruby->mem, ep - 8) & ~3ULL;
}

uint64_t hc_ruby_iseq_body(const struct hc_ruby *ruby, uint64_t iseq)
{
	struct hc_ruby_object object = hc_ruby_object(ruby, iseq);

	return object.type == HC_RUBY_ISEQ ? hc_ruby_word(&object, 16) : 0;
}

// A String, or an Array that starts with one.
uint64_t hc_ruby_iseq_file(const struct hc_ruby *ruby, uint64_t iseq)
{
	struct hc_ruby_object path = hc_ruby_object(
		ruby, hc_mem_peek(ruby->mem, hc_ruby_iseq_body(ruby, iseq) + HC_RUBY_BODY_PATH));
	struct hc_ruby_rows both = hc_ruby_items(ruby, &path);

	return both.kind ? hc_ruby_value_at(ruby, &both, 0) : path.address;
}

static uint64_t peek(void *mem, uint64_t address)
{
	return hc_mem_peek(mem, address);
}

unsigned hc_ruby_frame_line(const struct hc_ruby *ruby, const struct hc_ruby_frame *frame)
{
	uint64_t body = hc_ruby_iseq_body(ruby, frame->iseq);

	return body ? hc_ruby_line_at(ruby->layout, body, frame->pc, peek, (void *)ruby->mem) : 0;
}
