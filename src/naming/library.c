// Knows the types of libstdc++ and of Rust's standard library by their names and the names of
// their fields. Offsets come from DWARF, since they differ from release to release. A type whose
// fields are not as expected stays a plain struct.
#include "naming/layout.h"

#include <heapcore/util/text.h>

#include <dwarf.h>

struct recipe {
	const char *prefix;
	enum hc_container_kind kind;
	// The type of the elements is a template parameter of this type, or of one nested in it.
	const char *engine;
	unsigned parameter;
	unsigned link_words; // of a node, before its element
};

#define RUST_VEC(prefix)                                      \
	{                                                     \
		prefix, HC_RUST_VEC, "alloc::vec::Vec<", 0, 0 \
	}
#define RUST_HASH(prefix)                                      \
	{                                                      \
		prefix, HC_RUST_HASH, "hashbrown::raw::", 0, 0 \
	}
#define STD_TREE(prefix)                                    \
	{                                                   \
		prefix, HC_STD_TREE, "std::_Rb_tree<", 1, 4 \
	}
#define STD_HASH(prefix)                                      \
	{                                                     \
		prefix, HC_STD_HASH, "std::_Hashtable<", 1, 1 \
	}

static const struct recipe recipes[] = {
	{"std::__cxx11::basic_string<", HC_STD_STRING, "std::", 0, 0},
	{"std::vector<", HC_STD_VECTOR, "std::", 0, 0},
	{"std::deque<", HC_STD_DEQUE, "std::", 0, 0},
	{"std::__cxx11::list<", HC_STD_LIST, "std::", 0, 2},
	{"std::list<", HC_STD_LIST, "std::", 0, 2},
	{"std::forward_list<", HC_STD_FORWARD_LIST, "std::", 0, 1},
	STD_TREE("std::map<"),
	STD_TREE("std::multimap<"),
	STD_TREE("std::set<"),
	STD_TREE("std::multiset<"),
	STD_HASH("std::unordered_"),
	RUST_VEC("alloc::vec::Vec<"),
	RUST_VEC("alloc::string::String"),
	RUST_VEC("alloc::collections::binary_heap::BinaryHeap<"),
	RUST_VEC("std::path::PathBuf"),
	RUST_VEC("std::ffi::os_str::OsString"),
	{"alloc::collections::vec_deque::VecDeque<", HC_RUST_DEQUE, "alloc::", 0, 0},
	{"alloc::collections::linked_list::LinkedList<", HC_RUST_LIST, "alloc::", 0, 0},
	RUST_HASH("std::collections::hash::map::HashMap<"),
	RUST_HASH("std::collections::hash::set::HashSet<"),
	RUST_HASH("hashbrown::map::HashMap<"),
	RUST_HASH("hashbrown::set::HashSet<"),
	RUST_HASH("hashbrown::table::HashTable<"),
	RUST_HASH("hashbrown::raw::RawTable<"),
	RUST_HASH("hashbrown::raw::inner::RawTable<"),
	{"alloc::collections::btree::map::BTreeMap<", HC_RUST_BTREE, "alloc::", 0, 0},
	{"alloc::collections::btree::set::BTreeSet<", HC_RUST_BTREE,
	 "alloc::collections::btree::map::", 0, 0},
};

// The first leads to the blocks. A '?' marks one that some releases lack.
static const char *const field_names[][HC_CONTAINER_FIELDS] = {
	[HC_STD_STRING] = {"_M_p", "_M_string_length", "_M_allocated_capacity"},
	[HC_STD_VECTOR] = {"_M_start", "_M_finish", "_M_end_of_storage"},
	[HC_STD_DEQUE] = {"_M_map", "_M_map_size", "_M_start", "_M_finish"},
	[HC_STD_LIST] = {"_M_next", "?_M_size"},
	[HC_STD_FORWARD_LIST] = {"_M_next"},
	[HC_STD_TREE] = {"_M_parent", "_M_node_count"},
	[HC_STD_HASH] = {"_M_before_begin", "_M_element_count", "_M_buckets", "_M_bucket_count"},
	[HC_RUST_VEC] = {"pointer", "len", "cap"},
	[HC_RUST_DEQUE] = {"pointer", "?len", "cap", "head", "?tail"},
	[HC_RUST_SLICE] = {"data_ptr", "length"},
	[HC_RUST_DYN] = {"pointer", "vtable"},
	[HC_RUST_HASH] = {"ctrl", "items", "bucket_mask"},
	[HC_RUST_BTREE] = {"node", "length", "height"},
	[HC_RUST_LIST] = {"head", "len"},
};

struct query {
	struct hc_catalog *catalog;
	const char *name, *type_prefix; // one of the two
	unsigned steps_left;
	struct hc_member found; // its offset is from the outermost type
};

// Looks at the nearest members first.
static bool search(struct query *query, struct hc_layout *type, uint64_t offset)
{
	const hc_members *lists[] = {&type->members, &type->cases};

	if (!query->steps_left)
		return false;
	query->steps_left--;
	hc_layout_open(query->catalog, type);
	HC_EACH(member, &type->members) {
		if (query->name ? member->name && !strcmp(member->name, query->name)
				: hc_starts_with(member->type->key, query->type_prefix)) {
			query->found = *member;
			query->found.offset += offset;
			return true;
		}
	}
	for (size_t i = 0; i < HC_LENGTH(lists); i++)
		HC_EACH(member, lists[i])
			if (member->type->form >= HC_FORM_STRUCT &&
			    (member->type->is_library || !*member->type->key) &&
			    search(query, member->type, offset + member->offset))
				return true;
	return false;
}

// `type` is NULL where there is none.
static struct hc_member field(struct hc_catalog *catalog, struct hc_layout *type, const char *name)
{
	struct query query = {catalog, .name = name, .steps_left = 4 * HC_DEEPEST_TYPE};

	return type && search(&query, type, 0) ? query.found
					       : (struct hc_member){.offset = HC_NO_FIELD};
}

static struct hc_layout *nested_type(struct hc_catalog *catalog, struct hc_layout *type,
				     const char *prefix)
{
	struct query query = {catalog, .type_prefix = prefix, .steps_left = 4 * HC_DEEPEST_TYPE};

	if (hc_starts_with(type->key, prefix))
		return type;
	return search(&query, type, 0) ? query.found.type : NULL;
}

static struct hc_layout *parameter(struct hc_catalog *catalog, struct hc_layout *type,
				   unsigned position)
{
	if (!type)
		return NULL;
	HC_EACH_CHILD(child, &type->die)
	if (dwarf_tag(&child) == DW_TAG_template_type_parameter && !position--)
		return hc_layout_complete(catalog,
					  hc_layout_of_entry(catalog, type->index, &child));
	return NULL;
}

// What a NonNull, or an Option of one, points to.
static struct hc_layout *pointee(struct hc_catalog *catalog, struct hc_layout *type)
{
	struct hc_layout *pointer = field(catalog, type, "pointer").type;

	return pointer && pointer->form == HC_FORM_POINTER ? pointer->target : NULL;
}

static bool find_fields(struct hc_catalog *catalog, struct hc_layout *type,
			struct hc_container *out)
{
	for (size_t i = 0; i < HC_CONTAINER_FIELDS; i++) {
		const char *name = field_names[out->kind][i];
		out->fields[i] =
			name ? field(catalog, type, name + (name[0] == '?')).offset : HC_NO_FIELD;
		if (name && name[0] != '?' && out->fields[i] == HC_NO_FIELD)
			return false;
	}
	return true;
}

static bool describe_btree(struct hc_catalog *catalog, struct hc_layout *type,
			   struct hc_container *out)
{
	struct hc_layout *leaf = pointee(catalog, field(catalog, type, "node").type);
	struct hc_member keys = field(catalog, leaf, "keys");

	out->key = out->element;
	out->element = leaf;
	out->value = parameter(catalog, leaf, 1);
	out->branch = pointee(catalog, field(catalog, leaf, "parent").type);
	out->count_at = field(catalog, leaf, "len").offset;
	out->keys_at = keys.offset;
	out->values_at = field(catalog, leaf, "vals").offset;
	out->edges_at = field(catalog, out->branch, "edges").offset;
	out->most_keys = keys.type ? keys.type->count : 0;
	return out->value && out->most_keys && out->count_at != HC_NO_FIELD &&
	       out->values_at != HC_NO_FIELD && out->edges_at != HC_NO_FIELD;
}

static bool describe_list(struct hc_catalog *catalog, struct hc_layout *type,
			  struct hc_container *out)
{
	out->value = out->element;
	out->element = pointee(catalog, field(catalog, type, "head").type);
	out->values_at = field(catalog, out->element, "element").offset;
	out->edges_at = field(catalog, out->element, "next").offset;
	return out->values_at != HC_NO_FIELD && out->edges_at != HC_NO_FIELD;
}

static void adopt(struct hc_layout *type, struct hc_container container)
{
	type->container = HC_NEW(struct hc_container);
	*type->container = container;
}

// gcc may only declare a map's pair. Its layout follows from the map's own parameters.
static void define_pair(struct hc_catalog *catalog, struct hc_layout *map, struct hc_layout *pair)
{
	struct hc_layout *key = parameter(catalog, map, 0), *value = parameter(catalog, map, 1);

	if (!hc_starts_with(pair->key, "std::pair<") || !strstr(map->name, "map<") || !key ||
	    !value || !key->size || !value->size)
		return;
	uint64_t alignment = HC_MIN(value->size & -value->size, catalog->core->arch->word);
	uint64_t offset = hc_align_up(key->size, alignment);
	pair->is_declaration = false;
	pair->is_open = true;
	pair->is_planned = false;
	pair->size = offset + value->size;
	HC_PUSH(&pair->members, {.name = "first", .type = key});
	HC_PUSH(&pair->members, {.name = "second", .type = value, .offset = offset});
}

static void follow_recipe(struct hc_catalog *catalog, struct hc_layout *type,
			  const struct recipe *recipe)
{
	unsigned word = catalog->core->arch->word;
	struct hc_container container = {.kind = recipe->kind, .name = type->name};

	if (recipe->kind == HC_STD_STRING && !type->members.count) { // only declared
		container.element = hc_catalog_char(catalog);
		for (size_t i = 0; i < HC_CONTAINER_FIELDS; i++)
			container.fields[i] = i < 3 ? i * word : HC_NO_FIELD;
		adopt(type, container);
		return;
	}
	container.element =
		parameter(catalog, nested_type(catalog, type, recipe->engine), recipe->parameter);
	if (container.element && container.element->is_declaration)
		define_pair(catalog, type, container.element);
	if (!container.element || container.element->is_declaration ||
	    hc_starts_with(type->key, "std::vector<bool,") ||
	    !find_fields(catalog, type, &container) ||
	    (recipe->kind == HC_RUST_BTREE && !describe_btree(catalog, type, &container)) ||
	    (recipe->kind == HC_RUST_LIST && !describe_list(catalog, type, &container)))
		return;
	container.header = recipe->link_words * word;
	adopt(type, container);
	type->block_name = hc_catalog_text(
		catalog, type->language == HC_LANGUAGE_RUST ? "Box<%s>" : "%s object", type->name);
}

// The block behind Rc and Arc. Once the strong count is 0, what is left of the value means nothing.
static bool recognize_counted(struct hc_catalog *catalog, struct hc_layout *type)
{
	bool is_atomic = hc_starts_with(type->key, "alloc::sync::ArcInner<");

	if (!is_atomic && !hc_starts_with(type->key, "alloc::rc::RcInner<") &&
	    !hc_starts_with(type->key, "alloc::rc::RcBox<"))
		return false;
	struct hc_member strong = field(catalog, type, "strong");
	if (!strong.type || type->members.count < 3)
		return false;
	type->block_name = hc_catalog_text(catalog, "%s%s", is_atomic ? "Arc" : "Rc",
					   strchr(type->name, '<') ?: "");
	struct hc_member value = HC_POP(&type->members);
	value.is_default = true;
	HC_PUSH(&type->cases, {.name = "dropped", .type = strong.type});
	HC_PUSH(&type->cases, value);
	type->tag_offset = strong.offset;
	type->tag_size = catalog->core->arch->word;
	return true;
}

// The compiler makes up a struct for each pointer to a slice or to a trait object.
static void recognize_wide_pointer(struct hc_catalog *catalog, struct hc_layout *type)
{
	const struct hc_member *first = type->members.items;

	if (type->members.count != 2 || !first->name || first->type->form != HC_FORM_POINTER)
		return;
	struct hc_container container = {
		.kind = strcmp(first->name, "data_ptr") ? HC_RUST_DYN : HC_RUST_SLICE,
		.element = hc_layout_open(catalog, first->type->target),
		.is_borrowed = !hc_starts_with(type->key, "alloc::boxed::Box<"),
		.name = type->name,
	};
	if (!find_fields(catalog, type, &container))
		return;
	if (container.element->block_name && container.element->cases.count) { // Rc or Arc
		const struct hc_member *value = &HC_LAST(&container.element->cases);
		container.name = container.element->block_name;
		container.is_borrowed = false;
		container.header = value->offset;
		container.element = value->type;
	}
	adopt(type, container);
}

static void recognize_optional(struct hc_catalog *catalog, struct hc_layout *type)
{
	struct hc_member flag = field(catalog, type, "_M_engaged");
	struct hc_layout *value = parameter(catalog, type, 0);

	if (!flag.type || !value || value->size > flag.offset)
		return;
	type->members.count = 0;
	type->tag_offset = flag.offset;
	type->tag_size = 1;
	HC_PUSH(&type->cases, {.name = "nullopt", .type = hc_catalog_void(catalog)});
	HC_PUSH(&type->cases, {.type = value, .tag = 1});
}

static void recognize_variant(struct hc_catalog *catalog, struct hc_layout *type)
{
	struct hc_member index = field(catalog, type, "_M_index");
	struct hc_layout *rest = field(catalog, type, "_M_u").type;

	if (!index.type || !rest)
		return;
	type->members.count = 0;
	type->tag_offset = index.offset;
	type->tag_size = HC_MIN(index.type->size, sizeof(uint64_t));
	for (uint64_t tag = 0; rest && tag <= UINT8_MAX; tag++) {
		struct hc_layout *value =
			parameter(catalog, field(catalog, rest, "_M_first").type, 0);
		if (value && value->size <= type->size)
			HC_PUSH(&type->cases, {.type = value, .tag = tag});
		rest = field(catalog, rest, "_M_rest").type;
	}
}

void hc_library_recognize(struct hc_catalog *catalog, struct hc_layout *type)
{
	for (size_t i = 0; i < HC_LENGTH(recipes); i++) {
		const char *prefix = recipes[i].prefix;
		if (hc_starts_with(type->key, prefix) &&
		    (strchr("<_", prefix[strlen(prefix) - 1]) ? hc_ends_with(type->key, ">")
							      : !type->key[strlen(prefix)]))
			return follow_recipe(catalog, type, &recipes[i]);
	}
	if (type->language == HC_LANGUAGE_RUST) {
		if (!recognize_counted(catalog, type) &&
		    (strchr("&*", type->key[0]) || hc_starts_with(type->key, "alloc::boxed::Box<")))
			recognize_wide_pointer(catalog, type);
	} else if (hc_starts_with(type->key, "std::optional<")) {
		recognize_optional(catalog, type);
	} else if (hc_starts_with(type->key, "std::variant<")) {
		recognize_variant(catalog, type);
	}
}
