#include <heapcore/debuginfo/crates.h>

#include <heapcore/util/text.h>

#include <ctype.h>
#include <dwarf.h>

static bool is_foreign(const char *path)
{
	static const char *const places[] = {"/registry/", "/vendor/",	  "/git/checkouts/",
					     "/rustc",	   "/rust/deps/", "/rustlib/"};

	for (size_t i = 0; path && i < HC_LENGTH(places); i++)
		if (strstr(path, places[i]))
			return true;
	return false;
}

static bool has_main(Dwarf_Die *scope)
{
	HC_EACH_CHILD(item, scope)
		if (dwarf_hasattr(&item, DW_AT_main_subprogram))
			return true;
	return false;
}

static void add_crate_of_main(Dwarf_Die *root, struct hc_names *out)
{
	HC_EACH_CHILD(scope, root)
		if (dwarf_tag(&scope) == DW_TAG_namespace && dwarf_diename(&scope) &&
		    has_main(&scope))
			hc_names_add(out, dwarf_diename(&scope));
}

// A unit's name is "src/main.rs/@/CRATE.HASH-cgu.0", but an incremental build has only a hash
// there.
void hc_find_own_crates(struct hc_catalog *catalog, struct hc_names *out)
{
	const struct hc_module *executable = hc_core_executable(catalog->core);
	Dwarf *dwarf = executable ? hc_binaries_dwarf(catalog->binaries, executable) : NULL;
	Dwarf_Attribute folder;
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL; dwarf && hc_units_next(dwarf, &unit, &root);) {
		const char *name = dwarf_diename(&root), *crate = name ? strstr(name, "/@/") : NULL;
		if (!crate || is_foreign(name) || hc_starts_with(name, "library/") ||
		    is_foreign(dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &folder))))
			continue;
		crate += strlen("/@/");
		HC_FREE char *own = hc_strndup(crate, strcspn(crate, "."));
		if (strchr(crate, '.'))
			hc_names_add(out, own);
		else if (dwarf_srclang(&root) == DW_LANG_Rust)
			add_crate_of_main(&root, out);
	}
}

bool hc_is_own_type(const struct hc_names *own_crates, const char *name)
{
	const char *end = strstr(name, "::"), *start = end;
	uint32_t index;

	if (!end || !own_crates->list.count)
		return false;
	while (start > name && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
		start--;
	HC_FREE char *crate = hc_strndup(start, end - start);
	return hc_names_find(own_crates, crate, &index);
}
