// What `describe` and `overview` show of a script.
#pragma once

#include <heapcore/naming/script.h>
#include <heapcore/shell/session.h>

// The value of an object of a runtime, and its attributes if asked. Nothing for any other block.
void hc_write_script_object(struct hc_session *session, const struct hc_naming *naming,
			    const struct hc_allocation *allocation, bool with_attributes);
// Nothing in a process without a runtime.
void hc_write_script_stacks(struct hc_session *session);
