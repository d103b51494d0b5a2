// Passes each question about policy to the allocator that it is for.
#include <heapcore/heap/allocator.h>

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <assert.h>
#include <inttypes.h>

static const struct hc_allocator *owner_of(const struct hc_heap *heap,
					   const struct hc_allocation *allocation)
{
	return &heap->allocators.items[allocation->region->allocator];
}

struct hc_range hc_heap_requests_for(const struct hc_heap *heap,
				     const struct hc_allocation *allocation)
{
	const struct hc_allocator *owner = owner_of(heap, allocation);

	return owner->ops->requests_for(owner->state, allocation);
}

const char *hc_heap_allocator_name(const struct hc_heap *heap,
				   const struct hc_allocation *allocation)
{
	return owner_of(heap, allocation)->ops->name;
}

const char *hc_heap_where_free(const struct hc_heap *heap, const struct hc_allocation *allocation)
{
	const struct hc_allocator *owner = owner_of(heap, allocation);

	assert(hc_heap_is_free(heap, allocation->id));
	if (hc_bit_test(heap->thread_cached, allocation->id))
		return "in a thread's cache";
	return owner->ops->where_free ? owner->ops->where_free(owner->state, allocation)
				      : "in its arena";
}

uint32_t hc_heap_caching_thread(const struct hc_heap *heap, const struct hc_allocation *allocation)
{
	const uint64_t *tid =
		hc_map_find(&owner_of(heap, allocation)->own->caching_threads, allocation->address);

	return tid && hc_bit_test(heap->thread_cached, allocation->id) ? *tid : 0;
}

struct hc_remains hc_heap_remains(const struct hc_heap *heap,
				  const struct hc_allocation *allocation, uint64_t address)
{
	const struct hc_allocator *owner = owner_of(heap, allocation);
	bool is_slot = allocation->region->stride && allocation->region->count > 1;

	assert(hc_heap_is_free(heap, allocation->id));
	if (owner->ops->remains)
		return owner->ops->remains(owner->state, allocation, address);
	return (struct hc_remains){hc_allocation_range(allocation),
				   is_slot && owner->ops->leaves_links ? heap->mem->word : 0,
				   is_slot};
}

void hc_heap_references(const struct hc_heap *heap, const struct hc_allocation *allocation,
			hc_precise_references *out)
{
	assert(heap->precise && hc_bit_test(heap->precise, allocation->id));
	HC_EACH(allocator, &heap->allocators)
		if (allocator->precise && hc_bit_test(allocator->precise, allocation->id))
			allocator->ops->references(allocator->state, allocation, out);
}

void hc_account_add_free(struct hc_account *account, const char *key, const char *phrase,
			 uint64_t bytes)
{
	HC_EACH(part, &account->free_parts) {
		if (!strcmp(part->key, key)) {
			part->bytes += bytes;
			return;
		}
	}
	HC_PUSH(&account->free_parts, {key, phrase, bytes});
}

void hc_heap_list_samples(const struct hc_heap *heap, struct hc_samples *out)
{
	HC_EACH(allocator, &heap->allocators) {
		size_t before = out->list.count;
		if (allocator->ops->list_samples)
			allocator->ops->list_samples(allocator->state, out);
		if (out->list.count > before) {
			out->sampler = allocator;
			return;
		}
	}
}

static void list_leftover_links(const struct hc_heap *heap, const struct hc_region *region,
				hc_u64s *slots)
{
	HC_EACH_ALLOCATION(block, heap, heap->used, region->first_id,
			   region->first_id + region->count) {
		uint64_t link = hc_allocation_word(heap, &block, 0);
		if (hc_range_has(region->range, link) && link != block.address &&
		    hc_heap_is_used(heap, hc_heap_find_start(heap, link)))
			HC_PUSH(slots, block.address);
	}
}

void hc_heap_list_leftover_links(const struct hc_heap *heap, hc_u64s *slots)
{
	HC_EACH(region, &heap->regions)
		if (region->stride && heap->allocators.items[region->allocator].ops->leaves_links &&
		    !hc_cancelled())
			list_leftover_links(heap, region, slots);
}

size_t hc_heap_claimant(const struct hc_heap *heap, const struct hc_claim *claim)
{
	size_t index = heap->allocators.count - 1;

	while (index &&
	       !HC_RANGE_FIND(&heap->allocators.items[index].own->claims, claim->range.start))
		index--;
	return index;
}

// A healthy heap has holes too, so this takes a larger share of it than other advice does.
static void advise_on_holes(struct hc_account *account, const struct hc_allocator_memory *figures)
{
	enum {
		WORTH_ADVICE = 4 << 20
	};
	struct hc_text advice = {0};

	if (account->has_named_pins ||
	    figures->in_holes < HC_MAX(WORTH_ADVICE, account->resident_heap / 5))
		return;
	hc_text_printf(&advice,
		       "%s of %s's free memory lies in %s holes on pages that are in use. No trim "
		       "or purge gives that back, and only blocks that fit reuse it; allocate "
		       "long-lived blocks apart from short-lived ones.",
		       hc_human_size(figures->in_holes).text, figures->name,
		       hc_grouped(figures->holes).text);
	if (figures->neighbour_size)
		hc_text_printf(&advice,
			       " For the blocks between the holes, see: summarize used /size "
			       "0n%" PRIu64,
			       figures->neighbour_size);
	HC_PUSH(&account->advice, hc_text_take(&advice));
}

void hc_heap_account(const struct hc_heap *heap, struct hc_account *account)
{
	HC_EACH(allocator, &heap->allocators) {
		size_t first_advice = account->advice.count;
		account->has_named_pins = false;
		// One that the process has but never used would only add a row of zeros.
		if (allocator->ops->account && (allocator->own->count || !heap->count))
			allocator->ops->account(allocator->state, account,
						account->arenas + allocator->first_arena);
		if (!account->allocators)
			continue;
		struct hc_allocator_memory *figures =
			&account->allocators[allocator - heap->allocators.items];
		figures->name = allocator->ops->name;
		advise_on_holes(account, figures);
		figures->first_advice = first_advice;
		figures->advice_count = account->advice.count - first_advice;
	}
}

static const struct hc_allocator *find_aborter(const struct hc_heap *heap)
{
	HC_EACH(allocator, &heap->allocators)
		if (allocator->ops->abort_message &&
		    allocator->ops->abort_message(allocator->state).text)
			return allocator;
	return NULL;
}

struct hc_abort_message hc_heap_abort_message(const struct hc_heap *heap)
{
	const struct hc_allocator *aborter = find_aborter(heap);

	return aborter ? aborter->ops->abort_message(aborter->state) : (struct hc_abort_message){0};
}

struct hc_damage hc_heap_explain_abort(const struct hc_heap *heap,
				       const struct hc_failed_call *call)
{
	const struct hc_allocator *aborter = find_aborter(heap);

	assert(aborter && aborter->ops->explain_abort);
	return aborter->ops->explain_abort(aborter->state, call);
}
