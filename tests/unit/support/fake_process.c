#include "fake_process.h"

#include <elf.h>

void fake_process_init(struct fake_process *fake, uint64_t size)
{
	struct hc_range all = {FAKE_BASE, FAKE_BASE + size};

	*fake = (struct fake_process){.core = {.arch = hc_arch_find(EM_X86_64, 8),
					       .mem = {.word = 8, .address_mask = UINT64_MAX}},
				      .process = {.core = &fake->core},
				      .words = hc_alloc(size, 1)};
	HC_PUSH(&fake->core.mem.spans, {all, (const uint8_t *)fake->words});
	HC_PUSH(&fake->core.mem.segments,
		{.range = all, .promised = size, .present = size, .flags = HC_WRITE});
}

void fake_process_deinit(struct fake_process *fake)
{
	hc_caveats_deinit(&fake->caveats);
	free(fake->core.mem.spans.items);
	free(fake->core.mem.segments.items);
	free(fake->core.modules.items);
	free(fake->words);
}

struct hc_module *fake_process_add_module(struct fake_process *fake, const char *name,
					  struct hc_range data)
{
	HC_PUSH(&fake->core.modules, {.range = {data.start - HC_PAGE, data.end},
				      .data = data,
				      .path = name,
				      .name = name,
				      .has_headers = true});
	return &HC_LAST(&fake->core.modules);
}
