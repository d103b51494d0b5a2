// One walk over an object serves three ends, so that they cannot disagree: a buffer is left out of
// the scan only where its owner reports what it holds.
//
// An object refers to its items itself, and to their buffer besides. So a slot may lie outside it.
#pragma once

#include "runtime/ruby/objects.h"
#include "runtime/ruby/roles.h"

enum hc_ruby_purpose {
	HC_RUBY_GIVE_ROLES,
	HC_RUBY_LIST_REFERENCES,
	HC_RUBY_FIND_STEP,
};

// The number of a step with a name is the address of a String, or one of these.
enum hc_ruby_link {
	HC_LINK_CLASS = 1,
	HC_LINK_SINGLETON_CLASS,
	HC_LINK_SUPERCLASS,
	HC_LINK_METHODS,
	HC_LINK_KEYS,
	HC_LINK_DEFAULT,
	HC_LINK_LITERALS,
	HC_LINK_SELF,
	HC_LINK_COUNT
};

struct hc_ruby_walk {
	const struct hc_ruby *ruby;
	enum hc_ruby_purpose purpose;
	hc_precise_references *references;
	bool is_condemned; // the objects that it pointed at may be gone, and their slots reused
	uint64_t wanted_slot;
	struct hc_script_step step;
};

static inline struct hc_script_step hc_ruby_hidden_step(void)
{
	return (struct hc_script_step){HC_SCRIPT_STEP_HIDDEN, 0};
}

static inline struct hc_script_step hc_ruby_named_step(uint64_t name)
{
	return (struct hc_script_step){name ? HC_SCRIPT_STEP_NAME : HC_SCRIPT_STEP_HIDDEN, name};
}

// Whether the step for this slot is asked for; only then is it worth working out.
static inline bool hc_ruby_wants(const struct hc_ruby_walk *walk, uint64_t slot)
{
	return walk->purpose == HC_RUBY_FIND_STEP && slot == walk->wanted_slot;
}

// Which words of untyped memory count.
enum hc_ruby_targets {
	HC_RUBY_OBJECTS = 1,
	HC_RUBY_BLOCK_STARTS = 2,
	HC_RUBY_BLOCK_PARTS = 4,
	HC_RUBY_FIELD_TARGETS = HC_RUBY_OBJECTS | HC_RUBY_BLOCK_STARTS,
	HC_RUBY_ANY_TARGET = HC_RUBY_FIELD_TARGETS | HC_RUBY_BLOCK_PARTS,
};

// A slot that is known to hold a value.
void hc_ruby_visit_value(struct hc_ruby_walk *walk, uint64_t slot, uint64_t value,
			 struct hc_script_step step);
// A block that the object owns.
void hc_ruby_visit_buffer(struct hc_ruby_walk *walk, uint64_t slot, uint64_t address,
			  enum hc_ruby_role role);
// The blocks of a table.
void hc_ruby_visit_table(struct hc_ruby_walk *walk, uint64_t slot, const struct hc_ruby_rows *rows,
			 enum hc_ruby_role role);
// Every eighth byte of a range.
void hc_ruby_visit_words(struct hc_ruby_walk *walk, struct hc_range range,
			 enum hc_ruby_targets targets, struct hc_script_step step);
// The indexes of the rows that the walk must look at.
struct hc_range hc_ruby_rows_to_visit(const struct hc_ruby_walk *walk,
				      const struct hc_ruby_rows *rows);
