// Async Rust: tasks, where they wait, and channels. For one thread at a time.
#pragma once

#include <heapcore/naming/naming.h>
#include <heapcore/util/text.h>

// The name of a task's block is this and its async function: "task app::serve".
#define HC_TASK_PREFIX "task "

static inline bool hc_is_task_name(const char *name)
{
	return name && hc_starts_with(name, HC_TASK_PREFIX);
}

// The state that an async function is in.
struct hc_wait {
	struct hc_layout *function; // the type of its future
	const struct hc_member *state;
};

// Where the block's future waits: in the innermost function of one of these crates, or else in the
// outermost. False where it has no async function.
bool hc_naming_wait(const struct hc_naming *naming, const struct hc_allocation *block,
		    const struct hc_names *own_crates, struct hc_wait *out);
// Appends "waiting at main.rs:27 for tokio::time::sleep::Sleep", or "not yet polled".
void hc_wait_write(const struct hc_naming *naming, struct hc_wait wait, struct hc_text *out);
// Appends the name of a future's type, in which async functions stand for their futures.
void hc_write_future_name(const char *type, struct hc_text *out);

// For a block of a channel, the channel's name; else NULL.
const char *hc_naming_channel(const struct hc_naming *naming, hc_id id);
// True where debug information gives the block one of Rust's types.
bool hc_naming_is_rust(const struct hc_naming *naming, hc_id id);
