// How types reach allocations.
//
// A typed pointer makes a claim on the block that it points to. A claim that the block's size and
// contents bear out gives the block a role, and its own pointers claim in turn. Pointers lie: they
// dangle, they are cast, they point to a base or into the middle. So roles have ranks, and a
// higher one replaces a lower; what is doubtful waits until all that is sure has been followed;
// and two sure claims that cannot both hold leave the block without a type.
#pragma once

#include "naming/layout.h"

#include "naming/passes.h"

#include <pthread.h>

// In rising order of rank.
enum hc_shape {
	HC_SHAPE_BYTES, // numbers, or a struct that is only declared: nothing to check it by
	HC_SHAPE_PART,	// the type lies somewhere in the block
	HC_SHAPE_OBJECT,
	HC_SHAPE_ARRAY,
	// For these the role's type is the container.
	HC_SHAPE_ELEMENTS,
	HC_SHAPE_NODE,
	HC_SHAPE_TABLE, // buckets, or a deque's map
};

// How sure the way to a claim was. A claim is never surer than the one that it came from.
enum hc_tier {
	HC_TIER_SURE,
	HC_TIER_LIKELY, // through a union, a part, or an array of unknown length
	HC_TIER_GUESS,
};
_Static_assert(HC_CACHED_ROLES == (HC_SHAPE_TABLE + 1) * (HC_TIER_GUESS + 1), "a role for each");

struct hc_role {
	enum hc_shape shape;
	enum hc_tier tier;
	struct hc_layout *type;
	uint64_t offset;	   // of the object in the block; HC_NO_FIELD for a part far inside
	const char *name, *remark; // NULL for the usual
	bool is_dynamic;	   // the class of the block's vtable, whose label stays
};

enum {
	HC_NO_ROLE,
	HC_DISPUTED,
	HC_FIRST_ROLE
};

// Bytes that have a type. A variable that is kept in pieces has no address.
struct hc_object {
	uint64_t address, size;
	const uint8_t *bytes; // NULL where they must be read one by one
	const bool *known;    // for each byte; NULL where all are
};

// Objects that wait to be scanned.
struct hc_task {
	uint64_t address, count;
	struct hc_layout *type;
	hc_id block; // the task lapses if a surer role covers this; or HC_NO_ID
	enum hc_tier tier;
};
typedef HC_VEC(struct hc_task) hc_tasks;

struct hc_variables;
struct hc_candidates;
struct hc_descriptors;

struct hc_dwarf {
	struct hc_catalog catalog;
	struct hc_naming *types;
	const struct hc_heap *heap;
	const struct hc_mem *mem;
	const uint64_t *anchored;
	struct hc_signatures *signatures;
	struct hc_variables *variables;
	struct hc_candidates *candidates;
	struct hc_descriptors *descriptors;

	HC_VEC(struct hc_role) roles;
	struct hc_map roles_by_key, roles_by_vtable;
	uint32_t *role_of; // for each id

	hc_tasks now, later;
	unsigned depth;
	struct hc_map visited; // objects that are no block of their own
	hc_u32s parts;	       // blocks whose role may yet be improved on
	uint64_t *counted;     // a number near the pointer to it is its length as an array
	uint64_t *pooled;      // it has parts of one type in several places
	hc_u32s disputes;
	bool spares_anchored; // guesses stay among the leaked blocks
	bool must_repeat;     // a disputed block had already passed its type on

	hc_u64s idle_words;
	struct hc_map rivals; // for an id, how many more containers claimed it
	HC_VEC(struct hc_fill) fills;
	struct hc_map fills_by_id; // of blocks whose container has no address

	pthread_mutex_t lock; // for weighing the members of unions once threads share the naming
};

static inline struct hc_role hc_role_of(const struct hc_dwarf *dwarf, hc_id id)
{
	return dwarf->roles.items[dwarf->role_of[id]];
}

static inline const struct hc_plan *hc_plan(struct hc_dwarf *dwarf, struct hc_layout *type)
{
	return hc_layout_plan(&dwarf->catalog, type);
}

// False where the bytes are absent or unknown. `size` is at most 8.
static inline bool hc_object_read(const struct hc_dwarf *dwarf, const struct hc_object *object,
				  uint64_t offset, uint64_t size, uint64_t *value)
{
	*value = 0;
	if (offset > object->size || size > object->size - offset ||
	    (object->known && memchr(object->known + offset, false, size)))
		return false;
	if (!object->bytes)
		return hc_mem_read(dwarf->mem, object->address + offset, value, size);
	if (size == sizeof(*value))
		memcpy(value, object->bytes + offset, sizeof(*value));
	else
		memcpy(value, object->bytes + offset, size);
	return true;
}

static inline bool hc_object_word(const struct hc_dwarf *dwarf, const struct hc_object *object,
				  uint64_t offset, uint64_t *value)
{
	return hc_object_read(dwarf, object, offset, dwarf->mem->word, value);
}

// The rest of an object from an offset on.
static inline struct hc_object hc_object_from(const struct hc_object *object, uint64_t offset)
{
	offset = HC_MIN(offset, object->size);
	return (struct hc_object){object->address ? object->address + offset : 0,
				  object->size - offset,
				  object->bytes ? object->bytes + offset : NULL,
				  object->known ? object->known + offset : NULL};
}

static inline struct hc_object hc_object_at(const struct hc_dwarf *dwarf, uint64_t address,
					    uint64_t size)
{
	return (struct hc_object){address, size, hc_mem_view(dwarf->mem, address, size), NULL};
}

static inline struct hc_object hc_object_of(const struct hc_allocation *block, uint64_t offset)
{
	return hc_object_from(&(struct hc_object){block->address, block->size, block->bytes, NULL},
			      offset);
}

// check.c
enum hc_fit {
	HC_FIT_NOT,
	HC_FIT_ROOMY,
	HC_FIT_LOOSE, // malloc does this where the rest of a free chunk is too small to keep
	HC_FIT_TIGHT,
};
enum hc_fit hc_fit(const struct hc_allocation *block, uint64_t bytes);

struct hc_evidence {
	unsigned against, neutral;
	unsigned odd;	// possible, but too unlikely to guess on
	unsigned typed; // points for pointers and containers that lead to what they should
	unsigned plain; // points for text, and for pointers that are merely valid
};
// Looks at the object alone, or with `deep` also at what it points to.
void hc_weigh(struct hc_dwarf *dwarf, const struct hc_object *object, struct hc_layout *type,
	      bool deep, struct hc_evidence *evidence);
// The same for a whole block, whose numbers must also be neither text nor pointers.
struct hc_evidence hc_weigh_block(struct hc_dwarf *dwarf, const struct hc_allocation *block,
				  uint64_t offset, struct hc_layout *type);
// Tolerates a few members that were never set.
bool hc_is_plausible(struct hc_dwarf *dwarf, const struct hc_object *object,
		     struct hc_layout *type);
// Stricter, for where no block's size confirms the type.
bool hc_is_sound(struct hc_dwarf *dwarf, const struct hc_object *object, struct hc_layout *type);
// The case or union member that an object holds, or NULL where that cannot be told.
const struct hc_member *hc_active_case(struct hc_dwarf *dwarf, const struct hc_object *object,
				       const struct hc_layout *type);
const struct hc_member *hc_active_member(struct hc_dwarf *dwarf, const struct hc_object *object,
					 struct hc_layout *type);
// How many printable bytes come first, of at most `most`.
size_t hc_text_length(const struct hc_dwarf *dwarf, const struct hc_object *object, size_t most);

// extent.c
enum hc_state {
	HC_STATE_BROKEN,
	HC_STATE_UNKNOWN,   // in part optimized away
	HC_STATE_EMPTY,	    // it has no block, though a string may have text inside
	HC_STATE_ELSEWHERE, // its elements are no block of malloc's
	HC_STATE_HOLDS,
};

// What a container's own fields say.
struct hc_extent {
	struct hc_allocation block;	  // the elements, the first node or the table
	struct hc_layout *element;	  // for a trait object, the concrete type
	uint64_t data;			  // where element 0 is
	uint64_t first, length, capacity; // in elements
	bool knows_length;
	uint64_t fields[HC_CONTAINER_FIELDS];
};
enum hc_state hc_extent_read(struct hc_dwarf *dwarf, const struct hc_object *object,
			     const struct hc_container *container, struct hc_extent *out);
struct hc_fill hc_extent_fill(const struct hc_container *container, const struct hc_extent *extent);
// Where the first element lies in a block of the container.
uint64_t hc_container_header(struct hc_dwarf *dwarf, const struct hc_container *container);
uint64_t hc_deque_block_elements(const struct hc_container *container);

// roles.c
uint32_t hc_role_add(struct hc_dwarf *dwarf, struct hc_role role);

static inline uint32_t hc_role_for(struct hc_dwarf *dwarf, enum hc_shape shape, enum hc_tier tier,
				   struct hc_layout *type)
{
	uint32_t *cached = &type->roles[shape * (HC_TIER_GUESS + 1) + tier];

	if (!*cached)
		*cached = hc_role_add(dwarf,
				      (struct hc_role){.shape = shape, .tier = tier, .type = type});
	return *cached;
}

enum hc_outcome {
	HC_REFUSED,
	HC_TAKEN,
	HC_ALREADY
};
// Weighs a claim against the block's present role.
enum hc_outcome hc_claim(struct hc_dwarf *dwarf, hc_id id, uint32_t role);
// True where the role has an object of the type at that offset of its block.
bool hc_role_contains(struct hc_dwarf *dwarf, const struct hc_role *role, uint64_t offset,
		      const struct hc_layout *type);
// The type of which the block holds one or many, and the offset of the first; NULL for a table.
struct hc_layout *hc_role_element(struct hc_dwarf *dwarf, const struct hc_role *role,
				  uint64_t *offset);
// True for a struct such as list_head, which only links to its like.
bool hc_is_link(struct hc_dwarf *dwarf, struct hc_layout *type);

// spread.c
void hc_scan(struct hc_dwarf *dwarf, const struct hc_object *object, struct hc_layout *type,
	     uint64_t count, enum hc_tier tier);
// Claims the block as one object of the role's type, and scans it if that is news.
void hc_take_object(struct hc_dwarf *dwarf, const struct hc_allocation *block, uint32_t number);
void hc_take_by_vtable(struct hc_dwarf *dwarf, const struct hc_allocation *block);
// For objects that are no block of their own: each is scanned once, when nothing surer is left.
void hc_scan_later(struct hc_dwarf *dwarf, uint64_t address, struct hc_layout *type, uint64_t count,
		   enum hc_tier tier);
// Scans elements for as long as they are sound.
void hc_scan_doubtful(struct hc_dwarf *dwarf, const struct hc_object *object,
		      struct hc_layout *type, uint64_t count, enum hc_tier tier);
void hc_finish_sure_tasks(struct hc_dwarf *dwarf);
void hc_finish_tasks(struct hc_dwarf *dwarf);

// containers.c
void hc_follow_container(struct hc_dwarf *dwarf, const struct hc_object *object,
			 struct hc_layout *type, enum hc_tier tier);

// variables.c
struct hc_variables *hc_variables_create(struct hc_dwarf *dwarf);
void hc_variables_destroy(struct hc_variables *variables);
void hc_variables_spread(struct hc_dwarf *dwarf);

// candidates.c
struct hc_candidate {
	struct hc_layout *type;
	bool is_live;
};
typedef HC_VEC(struct hc_candidate) hc_candidate_list;
// The program's structs that a block of this size may be. It lasts until the next call.
const hc_candidate_list *hc_candidates_for(struct hc_dwarf *dwarf,
					   const struct hc_allocation *block);
// Learns from the typed blocks what their numbers look like. Earlier lists lapse.
void hc_candidates_study_live(struct hc_dwarf *dwarf);
enum hc_likeness {
	HC_UNLIKE,
	HC_NO_DIFFERENCE,
	HC_ALIKE
};
enum hc_likeness hc_likeness_to_live(struct hc_dwarf *dwarf, const struct hc_allocation *block,
				     struct hc_layout *type);
// True where each pointer is null, or set, as it is in some live block.
bool hc_has_nulls_like_live(struct hc_dwarf *dwarf, const struct hc_allocation *block,
			    struct hc_layout *type);
void hc_candidates_destroy(struct hc_candidates *candidates);

// descriptors.c
// Gives the block the struct that the part is the base of. False where no descriptor names one.
bool hc_take_by_descriptor(struct hc_dwarf *dwarf, const struct hc_allocation *block,
			   const struct hc_role *part);
// Looks in untyped memory for more objects like those that were taken so.
void hc_sweep_for_descriptors(struct hc_dwarf *dwarf);
void hc_descriptors_destroy(struct hc_descriptors *descriptors);

// parts.c: makes arrays or enclosing structs of the blocks in `parts`.
void hc_resolve_parts(struct hc_dwarf *dwarf);
// guess.c
void hc_guess_the_rest(struct hc_dwarf *dwarf);
// labels.c: writes the roles into the table of types.
void hc_apply_roles(struct hc_dwarf *dwarf);

// paths.c: appends the way to a byte of the object.
void hc_write_way(struct hc_dwarf *dwarf, const struct hc_object *whole, struct hc_layout *type,
		  uint64_t offset, struct hc_member_path *out);
// The name to show for a member, or NULL for a base, an anonymous one or the library's own.
const char *hc_member_name(const struct hc_layout *owner, const struct hc_member *member);
