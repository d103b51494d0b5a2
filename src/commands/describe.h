// What one allocation is, and why it is there. Each writes lines of text, or fields of the object
// that is open; after a cancellation, nothing.
#pragma once

#include <heapcore/analysis/naming.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/shell/command.h>

// "state", "doubt" and "type".
void hc_write_description(struct hc_session *session, const struct hc_allocation *allocation);
// "origin".
void hc_write_origin(struct hc_session *session, const struct hc_allocation *allocation);
// "path", and for a leaked allocation "lost_with" and "cause".
void hc_write_reason(struct hc_session *session, const struct hc_allocation *allocation);
// Appends its type, or else its size.
void hc_write_title(const struct hc_naming *naming, const struct hc_allocation *allocation,
		    struct hc_text *out);
