// The input is a program or library, whose machine code is read.
#include "support.h"

#include "code/cache.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	HC_FREE char *image = memcpy(hc_alloc(size + 1, 1), data, size);
	HC_AUTO(hc_code_reader) *reader = hc_code_reader_create(NULL);
	HC_FREE_VEC hc_strs needed = {0};
	HC_FREE_VEC hc_u64s names = {0};

	elf_version(EV_CURRENT);
	Elf *elf = elf_memory(image, size);
	struct hc_module_code *code = elf ? hc_code_read(reader, elf) : NULL;
	if (code) {
		assert(hc_module_code_is_sound(code));
		hc_code_libraries(elf, &needed);
		hc_code_names_for_dlsym(elf, code, &names);
	}
	hc_module_code_destroy(code);
	elf_end(elf);
	return 0;
}
