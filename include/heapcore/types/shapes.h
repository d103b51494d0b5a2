// Names that need no debug information: from containers' shapes, vtables, owners and contents.
#pragma once

#include <heapcore/types/types.h>
#include <heapcore/util/text.h>

// Finds libstdc++'s containers: fills `holders` and `idle_words`, and labels their blocks.
void hc_types_find_containers(struct hc_types *types);
// Labels objects by their vtables, and the runtime's own blocks.
void hc_types_find_objects(struct hc_types *types);
// Labels what is still unknown after its owner, or else by its contents.
void hc_types_name_the_rest(struct hc_types *types);

// NULL where no pattern matched the block.
const struct hc_pattern *hc_types_pattern(const struct hc_types *types, hc_id id);
// Steps through all patterns; NULL past the last. Variants of a layout share a name.
const struct hc_pattern *hc_pattern_at(size_t index);
// The kind of container, as in "std::unordered_map".
const char *hc_pattern_container(const struct hc_pattern *pattern);
// False where no pattern matched, or it says nothing of capacity.
bool hc_types_pattern_fill(const struct hc_types *types, const struct hc_allocation *allocation,
			   struct hc_fill *out);

// True for a reference into a container's block that is not the one through which the container
// owns it: a back link, an iterator, a bucket.
bool hc_types_is_unfavored(const struct hc_types *types, const struct hc_allocation *source,
			   struct hc_reference reference);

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
// True for a make_shared block whose object has not been destroyed.
bool hc_signature_holds_inner(const struct hc_signature *signature, const struct hc_heap *heap,
			      const struct hc_allocation *allocation);

// A coarse class of contents, which gives away none of them.
enum hc_contents {
	HC_CONTENTS_MIXED,
	HC_CONTENTS_ZEROS,
	HC_CONTENTS_TEXT,
	HC_CONTENTS_POINTERS
};
enum hc_contents hc_contents_of(const struct hc_heap *heap, const struct hc_allocation *allocation);
const char *hc_contents_name(enum hc_contents contents);
// Appends a short sample: in quotes, its first std::string or other text; else its first words.
// True for text.
bool hc_contents_sample(const struct hc_heap *heap, const struct hc_allocation *allocation,
			struct hc_text *out);
