#include "analysis/origins/leaders.h"

enum {
	FARTHEST_LEADER = 4,
	MOST_ALIKE = 4,
	MOST_CALLERS = 64,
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

const char *hc_leader_of(struct hc_binaries *binaries, const struct hc_maker_module *module,
			 uint32_t function, bool only_used)
{
	const struct hc_module_code *code = module->code;
	HC_FREE uint8_t *levels = hc_alloc(code->functions.count, 1);
	HC_FREE_VEC hc_u32s callers = {0};

	levels[function] = 1;
	for (unsigned level = 1; level <= FARTHEST_LEADER; level++) {
		const char *best = NULL;
		unsigned nearest = HC_NEVER_USED + 1, alike = 0;
		climb(code, levels, level, &callers);
		if (callers.count > MOST_CALLERS)
			return NULL;
		HC_EACH(caller, &callers) {
			unsigned distance = module->distances[*caller];
			struct hc_symbol symbol;
			if (distance > nearest ||
			    (only_used && (distance > HC_USED_BY_LIBRARY ||
					   !hc_function_is_exported(code, *caller))) ||
			    !hc_binaries_symbol(binaries,
						module->bias + code->functions.items[*caller].start,
						&symbol))
				continue;
			// Of a family, such as open, open16 and open_v2, the shortest name says
			// most.
			if (!best || distance < nearest || strlen(symbol.name) < strlen(best))
				best = symbol.name;
			alike = distance < nearest ? 1 : alike + 1;
			nearest = distance;
		}
		if (best)
			return alike <= MOST_ALIKE ? best : NULL;
	}
	return NULL;
}
