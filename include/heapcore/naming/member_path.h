// The way from the start of an object to one of its bytes, as in ".buckets[12].name". It ends at a
// container or a smart pointer, so that the insides of libraries never show.
#pragma once

#include <heapcore/naming/naming.h>
#include <heapcore/util/text.h>

enum hc_step_kind {
	HC_STEP_NONE,
	HC_STEP_FIELD,	      // .name
	HC_STEP_INDEX,	      // [12]
	HC_STEP_ANY_INDEX,    // [*]
	HC_STEP_OFFSET,	      // +0x18, where no type is known
	HC_STEP_FRAME_OFFSET, // [-0x18], below the top of a stack frame
};

static inline bool hc_step_is_bracketed(enum hc_step_kind kind)
{
	return kind == HC_STEP_INDEX || kind == HC_STEP_ANY_INDEX || kind == HC_STEP_FRAME_OFFSET;
}

struct hc_member_step {
	enum hc_step_kind kind;
	uint64_t number;  // the index or the offset
	const char *name; // of a field; it lasts as long as the naming
};

enum {
	HC_MOST_MEMBER_STEPS = 50
};

// It has no steps where the byte is the whole object, or one of a container's own links.
struct hc_member_path {
	unsigned count;
	const char *type;	  // declared for where it ends, as people write it; or NULL
	struct hc_layout *layout; // of that type
	// It passes a union or an enum, so it need not hold for another object of the same type.
	bool depends_on_contents;
	struct hc_member_step steps[HC_MOST_MEMBER_STEPS];
};

static inline void hc_member_path_clear(struct hc_member_path *path)
{
	path->count = 0;
	path->type = NULL;
	path->layout = NULL;
	path->depends_on_contents = false;
}

// Makes it a path of one step.
static inline void hc_member_path_set(struct hc_member_path *path, enum hc_step_kind kind,
				      uint64_t number)
{
	hc_member_path_clear(path);
	path->steps[path->count++] = (struct hc_member_step){kind, number, NULL};
}

static inline enum hc_step_kind hc_member_path_first(const struct hc_member_path *path)
{
	return path->count ? path->steps[0].kind : HC_STEP_NONE;
}

// Makes the elements of an array alike: "[12].name" becomes "[*].name".
void hc_member_path_merge_indexes(struct hc_member_path *path);
// Within one naming, equal for paths with the same steps and type.
uint64_t hc_member_path_hash(const struct hc_member_path *path);
// Appends the steps from the one with this index on.
void hc_member_path_write(const struct hc_member_path *path, unsigned from, struct hc_text *out);

// Sets `out` to the path to a byte of an allocation. Where the type does not tell, that is just the
// offset, and the result is false.
bool hc_naming_member_path(const struct hc_naming *naming, const struct hc_allocation *allocation,
			   uint64_t offset, struct hc_member_path *out);
// True where the block has a type with members, so that its paths are more than offsets.
bool hc_naming_has_members(const struct hc_naming *naming, hc_id id);

// How source code reaches into a block.
enum hc_access {
	HC_ACCESS_ARROW,
	HC_ACCESS_DOT,	// Rust, Python and Ruby
	HC_ACCESS_NODE, // through its container, which hides nodes and links
};
enum hc_access hc_naming_access(const struct hc_naming *naming, hc_id id);
