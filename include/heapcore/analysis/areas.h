// The address space, by what each part of it is for.
#pragma once

#include <heapcore/analysis/analysis.h>

enum hc_area_kind {
	HC_AREA_ARENA,
	HC_AREA_MAPPED_CHUNK,
	HC_AREA_RESERVE,
	HC_AREA_STACK,
	HC_AREA_MODULE,
	HC_AREA_RECORDER,
	HC_AREA_FILE,
	HC_AREA_ANONYMOUS,
	HC_AREA_KINDS
};
const char *hc_area_kind_name(enum hc_area_kind kind);

struct hc_area {
	struct hc_range range;
	enum hc_area_kind kind;
	unsigned flags; // HC_READ and its siblings
	const char *name;
};

typedef HC_VEC(struct hc_area) hc_area_list;

// True for what the system installed, such as locales and caches, which no program writes to.
bool hc_is_system_file(const char *path);

struct hc_areas {
	hc_area_list all; // every mapping, cut where its use changes; sorted and disjoint
	// One for each; an arena's range is as long as all its memory, from its state or first
	// byte.
	hc_area_list arenas, stacks, modules;
	struct hc_names names;
};

const struct hc_areas *hc_analysis_areas(struct hc_analysis *analysis);
