#include "analysis/origins/leaders.h"

enum {
	FARTHEST_LEADER = 6,
	MOST_CALLERS = 64,
	LEVEL_OF_A_LEADER = UINT8_MAX, // so that the search ends there
};

// Sets `callers` to those of the functions at the level before, and gives them the next.
static void climb(const struct hc_module_code *code, uint8_t *levels, unsigned level,
		  hc_u32s *callers)
{
	callers->count = 0;
	for (uint32_t index = 0; index < code->functions.count; index++) {
		const struct hc_function *function = &code->functions.items[index];
		for (uint32_t i = 0; i < function->callee_count && !levels[index]; i++)
			if (levels[code->callees.items[function->first_callee + i]] == level) {
				levels[index] = level + 1;
				HC_PUSH(callers, index);
			}
	}
}

bool hc_function_is_exported(const struct hc_module_code *code, uint32_t function)
{
	HC_EACH(export, &code->exports)
		if (export->function == function)
			return true;
	return false;
}

// Of a family, such as open, open16 and open_v2, the shortest name says most. Names before
// `first_of_level` are nearer, and keep their places.
static void add_leader(struct hc_leaders *leaders, unsigned first_of_level, const char *name)
{
	unsigned at = leaders->count;

	if (at == HC_MOST_LEADERS) {
		leaders->are_too_many = true;
		return;
	}
	for (; at > first_of_level && strlen(name) < strlen(leaders->names[at - 1]); at--)
		leaders->names[at] = leaders->names[at - 1];
	leaders->names[at] = name;
	leaders->count++;
}

struct hc_leaders hc_leaders_of(struct hc_binaries *binaries, const struct hc_maker_module *module,
				uint32_t function, bool only_used)
{
	const struct hc_module_code *code = module->code;
	HC_FREE uint8_t *levels = hc_alloc(code->functions.count, 1);
	HC_FREE_VEC hc_u32s callers = {0};
	unsigned nearest = only_used ? HC_USED_BY_LIBRARY : HC_NEVER_USED;
	struct hc_leaders leaders = {0};

	levels[function] = 1;
	for (unsigned level = 1; level <= FARTHEST_LEADER && callers.count <= MOST_CALLERS;
	     level++) {
		unsigned before = leaders.count;
		climb(code, levels, level, &callers);
		HC_EACH(caller, &callers) {
			unsigned distance = module->distances[*caller];
			struct hc_symbol symbol;
			if ((only_used && !hc_function_is_exported(code, *caller)) ||
			    !hc_binaries_symbol(binaries,
						module->bias + code->functions.items[*caller].start,
						&symbol))
				continue;
			if (!only_used || !distance)
				levels[*caller] = LEVEL_OF_A_LEADER;
			if (distance < nearest) {
				leaders = (struct hc_leaders){0};
				before = 0;
				nearest = distance;
			}
			if (distance == nearest)
				add_leader(&leaders, before, symbol.name);
		}
		// In the executable, nothing says which function is likelier to have run.
		if (leaders.count && module->module->is_executable)
			break;
	}
	if (leaders.are_too_many)
		leaders.count = 0;
	return leaders;
}
