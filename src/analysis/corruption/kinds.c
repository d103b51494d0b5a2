#include <heapcore/analysis/corruption.h>

const char *hc_damage_kind_name(enum hc_damage_kind kind)
{
	static const char *const names[] = {
		[HC_DAMAGE_OVERFLOW] = "overflow",
		[HC_DAMAGE_OFF_BY_ONE] = "off-by-one",
		[HC_DAMAGE_UNDERFLOW] = "underflow",
		[HC_DAMAGE_DOUBLE_FREE] = "double free",
		[HC_DAMAGE_WRITE_AFTER_FREE] = "write after free",
		[HC_DAMAGE_INVALID_FREE] = "invalid free",
		[HC_DAMAGE_WILD_WRITE] = "wild write",
		[HC_DAMAGE_USE_AFTER_FREE] = "use after free",
	};

	return names[kind];
}
