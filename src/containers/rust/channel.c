// Channels that keep their messages in a list of blocks, each with an array of slots. Positions
// count the slots since the start; the messages are those from the receiver's to the senders'.
//
// In tokio's, each block says at which position it starts, and emptied blocks stay in the list. In
// the unbounded one of std (since Rust 1.67) and of crossbeam, a position is shifted left by one
// bit, and each block takes up one more than it has slots.
#include "containers/rust/decoders.h"

#include "containers/binding.h"
#include "containers/nodes.h"

#include <heapcore/util/work.h>

enum {
	FIRST_BLOCK,
	RECEIVED,
	SENT,
	SENDERS // only tokio's
};

static bool numbers_its_blocks(const struct hc_binding *binding)
{
	return binding->count_offset != HC_NO_OFFSET;
}

// The block that an AtomicPtr or a NonNull is for.
static struct hc_layout *block_behind(struct hc_catalog *catalog, struct hc_member pointer)
{
	struct hc_layout *block = hc_template_parameter(catalog, pointer.type, 0);

	return block && block->form == HC_FORM_POINTER ? block->target : block;
}

// The array within wrappers of one member each.
static struct hc_member array_in(struct hc_catalog *catalog, struct hc_member member)
{
	for (unsigned depth = 0; member.type && depth < HC_DEEPEST_TYPE; depth++) {
		if (member.type->form == HC_FORM_ARRAY)
			return member;
		if (hc_layout_open(catalog, member.type)->members.count != 1)
			break;
		member.type = member.type->members.items->type;
	}
	return (struct hc_member){0};
}

static bool bind_blocks(struct hc_binding *binding, struct hc_layout *block, const char *array_name)
{
	struct hc_catalog *catalog = binding->catalog;
	struct hc_member array = array_in(catalog, hc_find_field(catalog, block, array_name));

	if (!array.type || !array.type->count)
		return false;
	struct hc_layout *slot = array.type->target, *message = binding->element;
	binding->name = hc_catalog_text(catalog, "channel of %s", message->name);
	binding->values[0] = (struct hc_node_values){slot->size == message->size ? message : slot,
						     array.offset, array.type->count};
	binding->element = block;
	binding->links_offset = hc_find_field(catalog, block, "next").offset;
	binding->count_offset = hc_find_field(catalog, block, "start_index").offset;
	return binding->links_offset != HC_NO_OFFSET;
}

static bool bind_tokio(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_member first = hc_find_field(binding->catalog, type, "free_head");

	return bind_blocks(binding, block_behind(binding->catalog, first), "values") &&
	       numbers_its_blocks(binding);
}

static bool bind_std(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_catalog *catalog = binding->catalog;
	struct hc_layout *end = hc_find_field(catalog, type, "head").type;
	struct hc_member block = hc_find_field(catalog, end, "block"),
			 index = hc_find_field(catalog, end, "index");

	binding->fields[FIRST_BLOCK] += block.offset;
	binding->fields[RECEIVED] += index.offset;
	binding->fields[SENT] += index.offset;
	return block.type && index.type &&
	       bind_blocks(binding, block_behind(catalog, block), "slots") &&
	       !numbers_its_blocks(binding);
}

// Turns the two positions into counts of messages.
static enum hc_container_state read_channel(struct hc_container *channel)
{
	uint64_t *fields = channel->fields, slots = channel->binding->values->count;

	if (numbers_its_blocks(channel->binding)) {
		// The last sender to go takes a position, to mark the end.
		fields[SENT] -= !fields[SENDERS] && fields[SENT] > fields[RECEIVED];
	} else {
		for (unsigned end = RECEIVED; end <= SENT; end++)
			fields[end] = fields[end] / 2 - fields[end] / 2 / (slots + 1);
	}
	// With no block yet, or none any more, the positions mean nothing.
	uint64_t length = fields[FIRST_BLOCK] ? fields[SENT] - fields[RECEIVED] : 0;
	channel->length = length;
	channel->knows_length = length; // an empty one keeps a block
	enum hc_container_state state = hc_nodes_read(channel, fields[FIRST_BLOCK], 0);
	channel->knows_length = true;
	return state;
}

static void visit_slots(const struct hc_container *channel, struct hc_container_visitor *visitor,
			const struct hc_allocation *block, uint64_t start)
{
	const struct hc_node_values *slots = channel->binding->values;
	uint64_t from = HC_MIN(HC_MAX(channel->fields[RECEIVED], start) - start, slots->count);
	uint64_t to = HC_MIN(HC_MAX(channel->fields[SENT], start) - start, slots->count);
	uint64_t first = block->address + slots->offset, size = slots->type->size;
	struct hc_object run = hc_block_object(block, slots->offset + from * size);

	if (visitor->elements && from < to)
		visitor->elements(visitor, channel, &run, slots->type, to - from);
	if (!visitor->spare)
		return;
	visitor->spare(visitor, channel, block, (struct hc_range){first, first + from * size});
	visitor->spare(visitor, channel, block,
		       (struct hc_range){first + to * size, first + slots->count * size});
}

static void walk(const struct hc_container *channel, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	const struct hc_binding *binding = channel->binding;
	const struct hc_heap *heap = channel->heap;
	uint64_t slots = binding->values->count, start = channel->fields[RECEIVED] / slots * slots;
	struct hc_allocation block;

	for (uint64_t next = channel->data; state == HC_CONTAINER_HOLDS && !hc_cancelled() &&
					    hc_heap_used_at(heap, next, &block) &&
					    hc_request_fits(heap, &block, channel->element_size) &&
					    visitor->block(visitor, channel, &block, HC_PART_NODE);
	     start += slots) {
		visit_slots(channel, visitor, &block,
			    numbers_its_blocks(binding)
				    ? hc_allocation_word(heap, &block, binding->count_offset)
				    : start);
		next = hc_allocation_word(heap, &block, binding->links_offset);
	}
}

const struct hc_container_decoder hc_rust_tokio_channel = {
	.recipes =
		(const struct hc_recipe[]){{"tokio::sync::mpsc::chan::Chan<", "tokio::", 0}, {0}},
	.fields = {"free_head", "index", "tail_position", "tx_count"},
	.node_noun = "block",
	.has_arrays = true,
	.is_channel = true,
	.bind = bind_tokio,
	.read = read_channel,
	.walk = walk,
	.measure = hc_nodes_measure,
};

const struct hc_container_decoder hc_rust_channel = {
	.recipes = (const struct hc_recipe[]){{"std::sync::mpmc::list::Channel<", "std::", 0},
					      {"crossbeam_channel::flavors::list::Channel<",
					       "crossbeam_channel::", 0},
					      {0}},
	.fields = {"head", "head", "tail"},
	.node_noun = "block",
	.has_arrays = true,
	.is_channel = true,
	.bind = bind_std,
	.read = read_channel,
	.walk = walk,
	.measure = hc_nodes_measure,
};
