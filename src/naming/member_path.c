#include <heapcore/naming/member_path.h>

#include <inttypes.h>

void hc_member_path_merge_indexes(struct hc_member_path *path)
{
	for (unsigned i = 0; i < path->count; i++)
		if (path->steps[i].kind == HC_STEP_INDEX)
			path->steps[i] = (struct hc_member_step){.kind = HC_STEP_ANY_INDEX};
}

uint64_t hc_member_path_hash(const struct hc_member_path *path)
{
	uint64_t hash = hc_hash_mix(0, (uintptr_t)path->type);

	for (const struct hc_member_step *step = path->steps; step < path->steps + path->count;
	     step++)
		hash = hc_hash_mix(hc_hash_mix(hash, step->kind),
				   step->name ? (uintptr_t)step->name : step->number);
	return hash;
}

void hc_member_path_write(const struct hc_member_path *path, unsigned from, struct hc_text *out)
{
	for (unsigned i = from; i < path->count; i++) {
		const struct hc_member_step *step = &path->steps[i];
		if (step->kind == HC_STEP_FIELD)
			hc_text_printf(out, ".%s", step->name);
		else if (step->kind == HC_STEP_INDEX)
			hc_text_printf(out, "[%" PRIu64 "]", step->number);
		else if (step->kind == HC_STEP_ANY_INDEX)
			hc_text_add(out, "[*]");
		else if (step->kind == HC_STEP_OFFSET)
			hc_text_printf(out, "+0x%" PRIx64, step->number);
		else
			hc_text_printf(out, "[-0x%" PRIx64 "]", step->number);
	}
}
