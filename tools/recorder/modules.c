// SPDX-License-Identifier: MIT
// Lists the libraries that stacks pass through. Once one is unloaded another may take its
// addresses, and its frames must not be given that one's names.
#include "image.h"
#include "script.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

// NOLINTBEGIN(bugprone-macro-parentheses): `module` is a declarator
#define EACH_MODULE(module)                                                         \
	for (struct hcr_module *module =                                            \
		     HCR_AT(struct hcr_module, HCR_LOAD(hcr_header.newest_module)); \
	     module; module = HCR_AT(struct hcr_module, module->previous))
// NOLINTEND(bugprone-macro-parentheses)

struct search {
	uintptr_t address;
	struct hcr_object *out;
};

static int try_object(struct dl_phdr_info *info, size_t size, void *context)
{
	struct search *search = context;
	struct hcr_object object = {.start = UINTPTR_MAX, .name = info->dlpi_name};
	bool is_inside = false; // other libraries may lie between the loader's own segments

	(void)size;
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &info->dlpi_phdr[i];
		uintptr_t start = info->dlpi_addr + header->p_vaddr;
		if (header->p_type == PT_GNU_EH_FRAME)
			object.frame_index = HCR_AT(const uint8_t, start);
		if (header->p_type == PT_LOAD) {
			object.start = start < object.start ? start : object.start;
			object.end = start + header->p_memsz;
			is_inside |= search->address - start < header->p_memsz;
		}
	}
	*search->out = object;
	return is_inside;
}

static bool try_link_map(struct search *search)
{
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		const ElfW(Ehdr) *file = HCR_AT(const ElfW(Ehdr), map->l_addr);
		struct dl_phdr_info info = {.dlpi_addr = map->l_addr, .dlpi_name = map->l_name};
		// A library's headers are at its base, and its dynamic section lies behind its
		// code.
		if (!map->l_prev) {
			info.dlpi_phdr = HCR_AT(const ElfW(Phdr), getauxval(AT_PHDR));
			info.dlpi_phnum = getauxval(AT_PHNUM);
		} else if (file && search->address >= map->l_addr &&
			   search->address < (uintptr_t)map->l_ld) {
			info.dlpi_phdr = HCR_AT(const ElfW(Phdr), map->l_addr + file->e_phoff);
			info.dlpi_phnum = file->e_phnum;
		}
		if (try_object(&info, sizeof(info), search))
			return true;
	}
	return false;
}

// In a child, the loader's lock may be held by a thread that stayed in the parent.
__attribute__((noinline)) static bool search_objects(uintptr_t address, struct hcr_object *out)
{
	struct search search = {address, out};

	return hcr_is_forked_child() ? try_link_map(&search) : dl_iterate_phdr(try_object, &search);
}

#ifdef DLFO_EH_SEGMENT_TYPE

// A look-up that takes no lock. NULL before glibc 2.35.
static __typeof__(_dl_find_object) *find_object;

void hcr_modules_start(void)
{
#ifndef HCR_AS_FOR_OLD_GLIBC // for the tests
	find_object = (__typeof__(find_object))hcr_symbol_first("_dl_find_object");
#endif
}

// Not inlined, so that its large frame is gone before the caller goes deeper.
__attribute__((noinline)) bool hcr_object_at(uintptr_t address, struct hcr_object *out)
{
	struct dl_find_object found;

	if (!find_object)
		return search_objects(address, out);
	if (find_object(HCR_AT(void, address), &found) != 0)
		return false;
	*out = (struct hcr_object){(uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end,
				   found.dlfo_link_map->l_name, found.dlfo_eh_frame};
	return true;
}

#else

void hcr_modules_start(void)
{
}

bool hcr_object_at(uintptr_t address, struct hcr_object *out)
{
	return search_objects(address, out);
}

#endif

static bool is_same_file(const struct hcr_module *module, const struct hcr_image *image)
{
	return module->build_id_size == image->build_id_size &&
	       (!image->build_id_size ||
		memcmp(module->build_id, image->build_id, image->build_id_size) == 0);
}

// Not inlined, so that its frame is not on the stack while the loader is asked.
__attribute__((noinline)) static unsigned list_object(const struct hcr_object *object)
{
	const struct hcr_module *newest = HCR_AT(struct hcr_module, hcr_header.newest_module);
	size_t length = strlen(object->name);
	const char *name = object->name + (length < HCR_NAME_SIZE ? 0 : length - HCR_NAME_SIZE + 1);
	struct hcr_image image;

	hcr_image_read(*object->name ? object->start : 0, &image);
	EACH_MODULE(module)
	{
		if (module->start == object->start && module->end == object->end &&
		    strcmp(module->name, name) == 0 && is_same_file(module, &image)) {
			HCR_PUBLISH(module->is_unloaded, false);
			return module->id;
		}
	}
	unsigned id = newest ? newest->id + 1 : 1;
	struct hcr_module *module = id <= HCR_LAST_MODULE
					    ? hcr_memory_take_share(sizeof(*module), HCR_SHARE_ALL)
					    : NULL;
	if (!module)
		return 0;
	module->previous = (uintptr_t)newest;
	module->id = id;
	module->start = object->start;
	module->end = object->end;
	memcpy(module->name, name, strlen(name) + 1);
	module->bias = image.bias;
	module->build_id_size = image.build_id_size;
	if (image.build_id_size)
		memcpy(module->build_id, image.build_id, image.build_id_size);
	hcr_interpreters_notice(module, &image);
	HCR_PUBLISH(hcr_header.newest_module, (uintptr_t)module);
	return id;
}

unsigned hcr_modules_id(uintptr_t address)
{
	struct hcr_object object;

	EACH_MODULE(module)
	{
		if (address >= module->start && address < module->end &&
		    !HCR_LOAD(module->is_unloaded))
			return module->id;
	}
	if (!hcr_object_at(address, &object))
		return 0;
	hcr_lock(HCR_LOCK_STACKS);
	unsigned id = list_object(&object);
	hcr_unlock(HCR_LOCK_STACKS);
	return id;
}

bool hcr_modules_sweep(void)
{
	struct hcr_object object;
	bool found = false;

	EACH_MODULE(module)
	{
		if (HCR_LOAD(module->is_unloaded) ||
		    (hcr_object_at(module->start, &object) && object.start == module->start &&
		     object.end == module->end))
			continue;
		HCR_PUBLISH(module->is_unloaded, true);
		found = true;
	}
	return found;
}
