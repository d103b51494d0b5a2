// Pieces of reports that others show too.
#pragma once

#include <heapcore/analysis/diff.h>
#include <heapcore/analysis/leaks.h>
#include <heapcore/analysis/memory.h>
#include <heapcore/analysis/ownership.h>
#include <heapcore/shell/command.h>

// Appends "1,200 x cycle  A.next -> B.prev -> A".
void hc_cause_headline(const struct hc_cause *cause, struct hc_text *out);
// The fields of a cause. Its sample is the process's data.
void hc_json_cause(struct hc_session *session, const struct hc_cause *cause, bool with_sample);
// Appends "5 of this type are in use, under live; see: explain ...". False where none is.
bool hc_write_look_alikes(struct hc_analysis *analysis, const struct hc_cause *cause,
			  struct hc_text *out);
// False where blocks may only seem lost, or where leaks may hide behind "nothing". Notes the
// reason.
bool hc_leaks_are_sure(struct hc_session *session);

// Appends why and by whom the core was written: "by the kernel, on SIGABRT".
void hc_describe_dump(const struct hc_analysis *analysis, struct hc_text *out);
// "program", "pid", "taken_at" and "is_file_date".
void hc_json_moment(struct hc_out *out, const struct hc_moment *moment);
// Compares the earlier cores or snapshots with the session's, or with the series that it has
// watched, and warns of their gaps.
struct hc_error *hc_session_diff(struct hc_session *session, struct hc_args earlier,
				 struct hc_diff **out);
// "total" and "parts".
void hc_json_memory_parts(struct hc_out *out, const struct hc_memory *memory);
// "allocators", and "size_classes" with those that have the most free bytes.
void hc_json_allocators(struct hc_out *out, const struct hc_heap *heap,
			const struct hc_memory *memory);
void hc_json_size_classes(struct hc_out *out, const struct hc_memory *memory, size_t limit);
