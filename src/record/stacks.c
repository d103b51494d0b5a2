// Reads the recorder's stacks, with the modules and the lines of scripts that their frames name.
#include "record/reader.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

_Static_assert((int)HCR_BUILD_ID_SIZE <= (int)HC_MAX_BUILD_ID,
	       "a module holds any that is recorded");
_Static_assert(HC_RECORD_PYTHON + HCR_RUBY == (int)HC_RECORD_RUBY, "languages have one order");

#define PAYLOAD(word) ((word) & ((1ULL << HCR_ADDRESS_BITS) - 1))

struct joined_stack {
	size_t index;
	uint64_t native, script; // ids
};

struct stack_reader {
	struct hc_record_reader *reader;
	struct hc_record_tables *tables;
	HC_VEC(struct hcr_module) modules; // newest first, as `tables->unloaded` is
	struct hc_map places, texts;	   // by address: to an index plus one, and to a string
	HC_VEC(struct joined_stack) joined;
};

static void read_modules(struct stack_reader *self)
{
	const struct hcr_header *header = &self->reader->record->header;
	struct hcr_module module = {0};
	size_t size =
		header->preamble.version < 3 ? offsetof(struct hcr_module, bias) : sizeof(module);

	for (uint64_t at = header->newest_module;
	     at && hc_record_take(self->reader, at, &module, size); at = module.previous) {
		if ((self->modules.count && module.id != HC_LAST(&self->modules).id - 1) ||
		    module.build_id_size > HCR_BUILD_ID_SIZE || module.start > module.end) {
			hc_record_damaged(self->reader);
			break;
		}
		module.name[sizeof(module.name) - 1] = '\0';
		HC_PUSH(&self->modules, module);
	}
	self->tables->unloaded = hc_alloc(self->modules.count + 1, sizeof(struct hc_module));
}

// NULL for none.
static const struct hcr_module *module_with(const struct stack_reader *self, uint64_t id)
{
	uint64_t index = self->modules.count ? self->modules.items[0].id - id : 0;

	return id && index < self->modules.count ? &self->modules.items[index] : NULL;
}

static const struct hc_module *unloaded_module(struct stack_reader *self, uint64_t id)
{
	const struct hcr_module *recorded = module_with(self, id);

	if (!recorded || !recorded->is_unloaded)
		return NULL;
	struct hc_module *module = &self->tables->unloaded[recorded - self->modules.items];
	if (module->path)
		return module;
	module->range = (struct hc_range){recorded->start, recorded->end};
	module->bias = recorded->bias ?: recorded->start;
	module->path = hc_names_intern(&self->tables->strings, recorded->name);
	module->name = hc_base_name(module->path);
	module->build_id_size = recorded->build_id_size;
	memcpy(module->build_id, recorded->build_id, recorded->build_id_size);
	module->has_headers = true; // or else its bias would be taken for a guess
	return module;
}

// NULL where it is damaged.
static const char *read_text(struct stack_reader *self, uint64_t address)
{
	const uint64_t *known = hc_map_find(&self->texts, address);
	char bytes[HCR_LONGEST_TEXT + 1];
	struct hcr_text text;

	if (known)
		return (const char *)(uintptr_t)*known;
	if (!hc_record_take(self->reader, address, &text, sizeof(text)) ||
	    text.size > HCR_LONGEST_TEXT ||
	    !hc_record_take(self->reader, address + sizeof(text), bytes, text.size))
		return NULL;
	bytes[text.size] = '\0';
	const char *kept = hc_names_intern(&self->tables->strings, bytes);
	*hc_map_at(&self->texts, address) = (uintptr_t)kept;
	return kept;
}

static bool add_script_frame(struct stack_reader *self, uint64_t address)
{
	struct hc_record_tables *tables = self->tables;
	struct hcr_place place;

	if (!hc_map_find(&self->places, address)) {
		if (!hc_record_take(self->reader, address, &place, sizeof(place)))
			return false;
		const char *file = read_text(self, place.file);
		const char *function = read_text(self, place.function);
		if (!file || !function || place.language >= HCR_LANGUAGES)
			return false;
		HC_PUSH(&tables->places,
			{file, function, place.line, HC_RECORD_PYTHON + place.language});
		*hc_map_at(&self->places, address) = tables->places.count;
	}
	HC_PUSH(&tables->script_frames, *hc_map_at(&self->places, address) - 1);
	return true;
}

static const char *function_name(unsigned function)
{
	static const char *const names[] = {[HCR_MALLOC] = "malloc",
					    [HCR_CALLOC] = "calloc",
					    [HCR_REALLOC] = "realloc",
					    [HCR_MEMALIGN] = "memalign",
					    [HCR_ALIGNED_ALLOC] = "aligned_alloc",
					    [HCR_POSIX_MEMALIGN] = "posix_memalign",
					    [HCR_VALLOC] = "valloc",
					    [HCR_PVALLOC] = "pvalloc"};

	return function < HC_LENGTH(names) ? names[function] : NULL;
}

static void add_stack(struct stack_reader *self, const struct hcr_stack *stack,
		      const uint64_t *frames)
{
	struct hc_record_tables *tables = self->tables;
	uint64_t tag = tables->can_have_scripts ? frames[0] >> HCR_ADDRESS_BITS : 0;
	struct hc_record_stack out = {.first_frame = tables->frames.count,
				      .first_script_frame = tables->script_frames.count,
				      .function = function_name(stack->function),
				      .first_time = stack->first_time,
				      .allocated = {stack->count, stack->bytes}};

	if (tag == HCR_TAG_PLACE) {
		while (out.script_depth < stack->depth &&
		       (add_script_frame(self, PAYLOAD(frames[out.script_depth])) ||
			hc_record_damaged(self->reader)))
			out.script_depth++;
	} else if (tag == HCR_TAG_PART) {
		HC_PUSH(&self->joined, {tables->stacks.count, PAYLOAD(frames[0]),
					stack->depth == 2 ? PAYLOAD(frames[1]) : 0});
	} else {
		for (; out.depth < stack->depth; out.depth++)
			HC_PUSH(&tables->frames,
				{PAYLOAD(frames[out.depth]),
				 unloaded_module(self, frames[out.depth] >> HCR_ADDRESS_BITS)});
	}
	HC_PUSH(&tables->stacks, out);
}

// Newest first, as they are linked.
static void read_list(struct stack_reader *self)
{
	struct hc_record_reader *reader = self->reader;
	uint64_t frames[HCR_MOST_FRAMES];
	struct hcr_stack stack;

	for (uint64_t at = reader->record->header.newest_stack;
	     at && !hc_cancelled() && hc_record_take(reader, at, &stack, sizeof(stack));
	     at = stack.previous) {
		if (!self->tables->stacks.count)
			reader->newest_stack = stack.id;
		if (stack.id != reader->newest_stack - self->tables->stacks.count || !stack.depth ||
		    stack.depth > HCR_MOST_FRAMES ||
		    !hc_record_take(reader, at + sizeof(stack), frames,
				    stack.depth * sizeof(*frames))) {
			hc_record_damaged(reader);
			return;
		}
		add_stack(self, &stack, frames);
	}
}

// Parts are older than the stacks that join them, and so are read later.
static void join_parts(struct stack_reader *self)
{
	struct hc_record_stack *stacks = self->tables->stacks.items;

	HC_EACH(joined, &self->joined) {
		uint64_t native = self->reader->newest_stack - joined->native;
		uint64_t script = self->reader->newest_stack - joined->script;
		if (HC_MAX(native, script) >= self->tables->stacks.count ||
		    HC_MIN(native, script) <= joined->index || !stacks[native].depth ||
		    !stacks[script].script_depth) {
			hc_record_damaged(self->reader);
			continue;
		}
		struct hc_record_stack *stack = &stacks[joined->index];
		stack->first_frame = stacks[native].first_frame;
		stack->depth = stacks[native].depth;
		stack->first_script_frame = stacks[script].first_script_frame;
		stack->script_depth = stacks[script].script_depth;
	}
}

static void read_interpreters(struct stack_reader *self)
{
	for (size_t i = 0; i < HCR_LANGUAGES; i++) {
		const struct hcr_interpreter *recorded =
			&self->reader->record->header.interpreters[i];
		const struct hcr_module *module = module_with(self, recorded->module);
		if (module)
			self->tables->interpreters[HC_RECORD_PYTHON + i] =
				(struct hc_record_interpreter){.is_present = true,
							       .is_known = recorded->is_known,
							       .has_run = recorded->has_run,
							       .major = recorded->major,
							       .minor = recorded->minor,
							       .address = module->start,
							       .unread = recorded->unread};
	}
}

void hc_record_read_stacks(struct hc_record_reader *reader)
{
	struct stack_reader self = {.reader = reader, .tables = reader->tables};

	reader->tables->can_have_scripts = reader->record->header.preamble.version >= 3;
	read_modules(&self);
	read_interpreters(&self);
	read_list(&self);
	join_parts(&self);
	free(self.modules.items);
	free(self.joined.items);
	hc_map_deinit(&self.places);
	hc_map_deinit(&self.texts);
}
