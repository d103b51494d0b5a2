// Classes by their vtables.
#pragma once

#include <heapcore/heap/heap.h>
#include <heapcore/symbols/binaries.h>

// A word at the start of an allocation that tells its type: the address of a vtable or of
// something else that is read-only. Needs no other pass, so `list` can afford it.
struct hc_signature {
	uint64_t address;
	const char *name; // the class, or "module+0xoffset" where no name can be had
	bool is_vtable, is_named;
	bool is_unread; // neither the core nor a file has what it points at
	// In a make_shared block: the class of the object inside, and its offset. Else NULL and 0.
	const char *inner_name;
	uint64_t inner_offset;
	hc_strs bases; // direct and indirect, of the inner class where there is one
	// Until hc_signatures_of() has seen a live instance, a make_shared block has no bases, and
	// the offset of an inner class that needs no more than a word's alignment.
	bool knows_inner;
};

// True for a module's code and constants, relocated or not.
bool hc_is_constant(const struct hc_core *core, uint64_t address);

// Remembers what it has looked up. Not for use by several threads at once.
struct hc_signatures;
struct hc_signatures *hc_signatures_create(const struct hc_core *core,
					   struct hc_binaries *binaries);
void hc_signatures_destroy(struct hc_signatures *signatures);
// NULL where the word is none. The result lasts as long as `signatures`.
const struct hc_signature *hc_signatures_find(struct hc_signatures *signatures, uint64_t word);
// The same for an allocation's first word.
const struct hc_signature *hc_signatures_of(struct hc_signatures *signatures,
					    const struct hc_heap *heap,
					    const struct hc_allocation *allocation);
// Of a make_shared block, in which the count of strong references follows the vtable.
static inline uint32_t hc_strong_count(const struct hc_heap *heap,
				       const struct hc_allocation *allocation)
{
	return hc_allocation_word(heap, allocation, heap->mem->word);
}
// True for a make_shared block whose object has not been destroyed.
bool hc_signature_holds_inner(const struct hc_signature *signature, const struct hc_heap *heap,
			      const struct hc_allocation *allocation);
