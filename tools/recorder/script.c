// SPDX-License-Identifier: MIT
// Adds the frames of a Python or Ruby script to a native stack.
//
// A thread's own script frames stand still while it is in malloc, with or without the interpreter's
// lock, so they are read from memory. The danger is the way to them. While an interpreter or a
// thread starts or ends, its pointers may be null or dangle, and no flag says so in every release.
// But the native stack tells those moments apart. So the first time that one occurs, the kernel is
// asked about each page before it is read, up to the first sound frame. Only a native stack that
// has led to one is trusted from then on; the others are asked about every time.
#include "script.h"

enum {
	// In `writers_flags`, which is 0 until the stack has been looked at.
	LANGUAGE = 3, // one more than that of its innermost interpreter; 0 for none
	IS_SEEN = 4,
	CAN_BE_TRUSTED = 8,
	IS_TRUSTED = 16,

	// Once memory is short, a new stack keeps only so many frames until it is hot.
	SHORT_SCRIPT_DEPTH = 2,
	SHORT_NATIVE_DEPTH = 3, // also the fewest that tell the moment
};

static unsigned module_of(uint64_t frame)
{
	return frame >> HCR_ADDRESS_BITS;
}

// It allocates while a thread's table of thread-local storage is in pieces.
static bool is_in_loader(uint64_t frame)
{
	struct hcr_object object;

	return hcr_object_at((frame & HCR_PC_MASK) - 1, &object) &&
	       _r_debug.r_ldbase - object.start < object.end - object.start;
}

static unsigned language_in(const struct hcr_stack *stack)
{
	for (unsigned i = 0; i < stack->depth; i++)
		for (unsigned language = 0; language < HCR_LANGUAGES; language++)
			if (module_of(stack->frames[i]) ==
				    HCR_LOAD(hcr_header.interpreters[language].module) &&
			    hcr_interpreters_have(language))
				return language + 1;
	return 0;
}

HCR_RARE static unsigned classify(const struct hcr_stack *stack)
{
	if ((!hcr_interpreters_have(HCR_PYTHON) && !hcr_interpreters_have(HCR_RUBY)) ||
	    is_in_loader(stack->frames[0]))
		return HCR_STACK_IS_NATIVE;
	unsigned language = language_in(stack);
	bool ends_in_compiled_script = !module_of(stack->frames[stack->depth - 1]);
	bool is_telling =
		ends_in_compiled_script || (language && stack->depth >= SHORT_NATIVE_DEPTH);

	return language | IS_SEEN | (is_telling ? CAN_BE_TRUSTED : 0);
}

// A thread's script frames.
struct script {
	uint32_t id; // of their stack; 0 where there is no room
	bool is_read, is_cut;
};

static struct hcr_stack *find_cut_to(unsigned most, unsigned depth, enum hcr_share share)
{
	return hcr_stacks_find_tagged(depth < most ? depth : most, share, 0);
}

static struct script read_script(enum hcr_language language, bool is_trusted, uint64_t size)
{
	const struct hcr_script_reader *reader = hcr_script_readers[language];
	struct hcr_script_walk walk = {.mode = is_trusted ? HCR_READ_DIRECTLY
							  : HCR_READ_AFTER_ASKING};

	if (!reader->begin(&walk) || walk.has_failed)
		return (struct script){0};
	uint32_t id = walk.signature ? hcr_places_recall(walk.signature) : 0;
	if (id)
		return (struct script){id, true, false};
	reader->read(&walk);
	if (walk.has_failed && walk.mode == HCR_READ_BY_KERNEL)
		HCR_ADD(hcr_header.interpreters[language].unread, 1);
	if (walk.has_failed || !walk.depth)
		return (struct script){0};
	struct hcr_stack *stack = hcr_stacks_find_tagged(walk.depth, HCR_SHARE_WHOLE_SCRIPTS, size);
	if (!stack) {
		stack = find_cut_to(SHORT_SCRIPT_DEPTH, walk.depth, HCR_SHARE_SHORT_SCRIPTS);
		return (struct script){stack ? stack->id : 0, true, true};
	}
	if (walk.signature)
		hcr_places_remember(walk.signature, stack->id);
	return (struct script){stack->id, true, false};
}

static struct hcr_stack *find_joined(const struct hcr_stack *native, struct script script,
				     enum hcr_share share, uint64_t size)
{
	const uint64_t tag = (uint64_t)HCR_TAG_PART << HCR_ADDRESS_BITS;

	if (!native || !script.id)
		return NULL;
	hcr_thread.frames[0] = tag | native->id;
	hcr_thread.frames[1] = tag | script.id;
	return hcr_stacks_find_tagged(2, share, size);
}

// The script's frames are worth more than the native ones, so those are cut first.
static struct hcr_stack *join_shortened(struct hcr_stack *native, struct script script)
{
	enum hcr_share share = script.is_cut ? HCR_SHARE_SHORT_SCRIPTS : HCR_SHARE_ALL_SCRIPTS;

	for (unsigned i = 0; i < native->depth && i < SHORT_NATIVE_DEPTH; i++)
		hcr_thread.frames[i] = native->frames[i];
	struct hcr_stack *joined = find_joined(
		find_cut_to(SHORT_NATIVE_DEPTH, native->depth, share), script, share, 0);

	HCR_ADD(hcr_header.shortened, 1);
	return joined ? joined : native;
}

__attribute__((noinline)) struct hcr_stack *hcr_script_join(struct hcr_stack *native, size_t size)
{
	unsigned flags = HCR_LOAD(native->writers_flags);

	hcr_scrub_deeper();
	if (!flags) {
		flags = classify(native);
		HCR_PUBLISH(native->writers_flags, flags);
	}
	// A stack may end before it reaches the interpreter, as it does at compiled Ruby code.
	unsigned number = flags & LANGUAGE ? flags & LANGUAGE : hcr_thread.last_language;
	if (flags == HCR_STACK_IS_NATIVE || !number || !hcr_interpreters_have(number - 1))
		return native;
	struct script script = read_script(number - 1, flags & IS_TRUSTED, size + 1);
	if (!script.is_read)
		return native;
	hcr_thread.last_language = number;
	if (!HCR_LOAD(hcr_header.interpreters[number - 1].has_run))
		HCR_PUBLISH(hcr_header.interpreters[number - 1].has_run, true);
	if ((flags & (CAN_BE_TRUSTED | IS_TRUSTED)) == CAN_BE_TRUSTED)
		HCR_PUBLISH(native->writers_flags, flags | number | IS_TRUSTED);
	struct hcr_stack *joined =
		script.is_cut ? NULL
			      : find_joined(native, script, HCR_SHARE_WHOLE_SCRIPTS, size + 1);
	return joined ? joined : join_shortened(native, script);
}
