#include "code/functions.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

// 0 for an encoding that no linker uses for code.
static unsigned size_of(unsigned encoding, unsigned word)
{
	switch (encoding & 7) {
	case DW_EH_PE_absptr:
		return word;
	case DW_EH_PE_udata4:
		return 4;
	case DW_EH_PE_udata8:
		return 8;
	default:
		return 0;
	}
}

static unsigned encoding_of(const Dwarf_CIE *common, unsigned word)
{
	const char *letter = common->augmentation;
	size_t at = 0;

	if (*letter++ != 'z')
		return DW_EH_PE_absptr;
	for (; *letter && common->augmentation_data && at < common->augmentation_data_size;
	     letter++) {
		if (*letter == 'R')
			return common->augmentation_data[at];
		if (*letter == 'P')
			at += size_of(common->augmentation_data[at], word);
		at += *letter == 'P' || *letter == 'L';
	}
	return DW_EH_PE_absptr;
}

static void add_function(const struct hc_image *image, const Dwarf_FDE *entry, unsigned encoding,
			 uint64_t place, struct hc_module_code *code)
{
	size_t size = size_of(encoding, image->word), left;
	uint64_t start = 0, length = 0;

	if (!size || entry->end < entry->start || (size_t)(entry->end - entry->start) < 2 * size)
		return;
	memcpy(&start, entry->start, size);
	memcpy(&length, entry->start + size, size);
	if ((encoding & 0x70) == DW_EH_PE_pcrel)
		start += place;
	start = (uint32_t)start;
	hc_image_bytes(image, start, &left);
	if (length && length <= left && hc_image_is_code(image, start) &&
	    !HC_RANGE_FIND(&image->stubs, start))
		HC_PUSH(&code->functions, {.start = start, .end = start + length});
}

static void add_functions(const struct hc_image *image, Elf_Data *data, uint64_t address,
			  struct hc_module_code *code)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(image->elf, NULL);
	HC_AUTO_MAP encodings = {0};
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0, next;
	     !dwarf_next_cfi(ident, data, true, at, &next, &entry) && next > at; at = next) {
		if (dwarf_cfi_cie_p(&entry)) {
			*hc_map_at(&encodings, at) = encoding_of(&entry.cie, image->word);
			continue;
		}
		const uint64_t *encoding = hc_map_find(&encodings, entry.fde.CIE_pointer);
		if (encoding)
			add_function(image, &entry.fde, *encoding,
				     address + (entry.fde.start - (const uint8_t *)data->d_buf),
				     code);
	}
}

static int compare_functions(const void *left, const void *right)
{
	const struct hc_function *a = left, *b = right;

	return a->start != b->start ? HC_COMPARE(a->start, b->start) : HC_COMPARE(a->end, b->end);
}

void hc_functions_find(const struct hc_image *image, struct hc_module_code *code)
{
	GElf_Shdr header;
	const char *name;
	size_t kept = 0;

	for (Elf_Scn *section = NULL;
	     hc_image_next_section(image->elf, &section, &header, &name);) {
		Elf_Data *data = strcmp(name, ".eh_frame") ? NULL : elf_rawdata(section, NULL);
		if (data && data->d_buf) {
			add_functions(image, data, header.sh_addr, code);
			break;
		}
	}
	HC_SORT(&code->functions, compare_functions);
	HC_EACH(function, &code->functions)
		if (!kept || function->start >= code->functions.items[kept - 1].end)
			code->functions.items[kept++] = *function;
	code->functions.count = kept;
}

uint32_t hc_functions_at(const struct hc_module_code *code, uint64_t address)
{
	size_t low = 0, high = code->functions.count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		if (code->functions.items[middle].start == address)
			return middle;
		if (code->functions.items[middle].start < address)
			low = middle + 1;
		else
			high = middle;
	}
	return HC_NO_INDEX;
}
