// The members of structs, and the cases of Rust's enums.
#pragma once

#include <heapcore/debuginfo/catalog.h>
#include <heapcore/debuginfo/object.h>

// Reads the type's members, unless that is done. Returns the type.
struct hc_layout *hc_layout_open(struct hc_catalog *catalog, struct hc_layout *type);
// The member that holds the byte, or NULL.
const struct hc_member *hc_members_at(const hc_members *members, uint64_t offset);
// The name to show for a member, or NULL for a base, an anonymous one or the library's own.
const char *hc_member_name(const struct hc_layout *owner, const struct hc_member *member);
// The case that an object holds, or NULL where its tag is unknown or not valid.
const struct hc_member *hc_active_case(const struct hc_mem *mem, const struct hc_object *object,
				       const struct hc_layout *type);
// True where `inner` is `outer`, or a member, base or element of it at that offset.
bool hc_layout_contains(struct hc_catalog *catalog, struct hc_layout *outer, uint64_t offset,
			const struct hc_layout *inner);
