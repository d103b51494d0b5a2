#include <heapcore/analysis/set_types.h>

#include <heapcore/symbols/demangle.h>
#include <heapcore/util/work.h>

#include <ctype.h>

struct first_words {
	const struct hc_analysis *analysis;
	uint64_t *in_modules;
};

static void find_module_words(void *context, size_t from, size_t to, unsigned worker)
{
	const struct first_words *search = context;
	const struct hc_heap *heap = search->analysis->heap;

	(void)worker;
	HC_EACH_ALLOCATION(allocation, heap, heap->used, from, to) {
		uint64_t word = hc_allocation_word(heap, &allocation, 0);
		if (word >= HC_PAGE && !hc_heap_region(heap, word) &&
		    hc_core_module(search->analysis->core, word))
			hc_bit_set(search->in_modules, allocation.id);
	}
}

static void *build_signed(struct hc_analysis *analysis)
{
	const struct hc_heap *heap = analysis->heap;
	struct hc_signatures *signatures = hc_analysis_signatures(analysis);
	HC_AUTO_MAP index_of = {0};

	if (!signatures)
		return NULL;
	struct hc_signed *found = HC_NEW(struct hc_signed);
	found->members = hc_bitmap_create(heap->count);
	hc_heap_parallel(heap, "finding signatures", find_module_words,
			 &(struct first_words){analysis, found->members});
	HC_EACH_ALLOCATION(allocation, heap, found->members, 0, heap->count) {
		if (hc_cancelled())
			break;
		const struct hc_signature *signature =
			hc_signatures_of(signatures, heap, &allocation);
		if (!signature) {
			hc_bit_clear(found->members, allocation.id);
			continue;
		}
		uint64_t *index = hc_map_at(&index_of, signature->address);
		if (!*index) {
			HC_PUSH(&found->uses, {signature, 0});
			*index = found->uses.count;
		}
		found->uses.items[*index - 1].count++;
	}
	return found;
}

static void destroy_signed(void *result)
{
	struct hc_signed *found = result;

	free(found->members);
	free(found->uses.items);
	free(found);
}

const struct hc_signed *hc_analysis_signed(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_signed, destroy_signed};

	return hc_analysis_stage(analysis, &stage);
}

static bool is_same_name(const char *a, const char *b)
{
	for (; a && b; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
	return false;
}

struct matcher {
	const struct hc_naming *naming;
	const struct hc_signed *signed_blocks;
	struct hc_type_request request;
	char *simplified;
	uint64_t first_word;
	bool *labels; // those that match
	// Likewise, by address. Where only the object inside matches, to its place in `uses`,
	// from 1.
	struct hc_map signatures;
	uint64_t *found;
};

static bool is_wanted(const struct matcher *matcher, const char *name)
{
	return is_same_name(name, matcher->request.text) || is_same_name(name, matcher->simplified);
}

// "Session" stands for a script's app.Session and Shop::Session.
static bool ends_class_name(const char *text, const struct hc_label *label)
{
	if (label->source != HC_FROM_RUNTIME || !hc_ends_with(label->name, text))
		return false;
	size_t start = strlen(label->name) - strlen(text);
	return start && strchr(".:", label->name[start - 1]);
}

static bool has_wanted_base(const struct matcher *matcher, const struct hc_signature *signature)
{
	HC_EACH(base, &signature->bases)
		if (is_wanted(matcher, *base))
			return true;
	return false;
}

// False where nothing in the core has the name.
static bool choose(struct matcher *matcher)
{
	bool is_known = false;

	for (size_t label = 0; label < matcher->naming->labels.list.count; label++) {
		const struct hc_label *each = &matcher->naming->labels.list.items[label];
		matcher->labels[label] = is_wanted(matcher, each->name) ||
					 ends_class_name(matcher->request.text, each);
		is_known |= matcher->labels[label];
	}
	HC_EACH(use, &matcher->signed_blocks->uses) {
		const struct hc_signature *signature = use->signature;
		bool is_base = has_wanted_base(matcher, signature);
		bool is_named = is_wanted(matcher, signature->name);
		if (is_named || (is_base && matcher->request.with_derived))
			*hc_map_at(&matcher->signatures, signature->address) =
				signature->inner_name && !is_named
					? use - matcher->signed_blocks->uses.items + 1
					: 0;
		is_known |= is_base || is_named;
	}
	return is_known;
}

static void match_names(void *context, size_t from, size_t to, unsigned worker)
{
	const struct matcher *matcher = context;
	const struct hc_heap *heap = matcher->naming->heap;

	(void)worker;
	for (size_t id = from; id < to; id++)
		if (matcher->labels[hc_labels_number(&matcher->naming->labels, id)])
			hc_bit_set(matcher->found, id);
	if (!matcher->signatures.count)
		return;
	HC_EACH_ALLOCATION(allocation, heap, matcher->signed_blocks->members, from, to) {
		const uint64_t *index =
			hc_map_find(&matcher->signatures, hc_allocation_word(heap, &allocation, 0));
		// A container's block is no instance of the class of its first element.
		if (!index || hc_naming_pattern(matcher->naming, allocation.id))
			continue;
		if (!*index || hc_signature_holds_inner(
				       matcher->signed_blocks->uses.items[*index - 1].signature,
				       heap, &allocation))
			hc_bit_set(matcher->found, allocation.id);
	}
}

static void match_first_word(void *context, size_t from, size_t to, unsigned worker)
{
	const struct matcher *matcher = context;
	const struct hc_heap *heap = matcher->naming->heap;
	struct hc_allocation allocation = {0};

	(void)worker;
	for (size_t id = from; id < to; id++) {
		hc_heap_seek(heap, &allocation, id);
		if (hc_allocation_word(heap, &allocation, 0) == matcher->first_word)
			hc_bit_set(matcher->found, id);
	}
}

static void match_pattern(void *context, size_t from, size_t to, unsigned worker)
{
	const struct matcher *matcher = context;
	const struct hc_pattern *last = NULL;
	bool last_matches = false;

	(void)worker;
	for (size_t id = from; id < to; id++) {
		const struct hc_pattern *pattern = hc_naming_pattern(matcher->naming, id);
		if (pattern && pattern != last) {
			last = pattern;
			last_matches = !strcmp(pattern->name, matcher->request.text);
		}
		if (pattern && last_matches)
			hc_bit_set(matcher->found, id);
	}
}

static void match_unknown(void *context, size_t from, size_t to, unsigned worker)
{
	const struct matcher *matcher = context;

	(void)worker;
	for (size_t id = from; id < to; id++)
		if (!hc_label_type(hc_naming_label(matcher->naming, id)))
			hc_bit_set(matcher->found, id);
}

static bool is_pattern(const char *text)
{
	for (size_t i = 0; hc_pattern_at(i); i++)
		if (!strcmp(hc_pattern_at(i)->name, text))
			return true;
	return false;
}

void hc_offer_type_names(struct hc_analysis *analysis,
			 void (*offer)(void *context, const char *name), void *context)
{
	const struct hc_naming *naming = hc_analysis_naming(analysis);
	const struct hc_signed *signed_blocks = hc_analysis_signed(analysis);

	for (size_t i = 0; hc_pattern_at(i); i++)
		offer(context, hc_pattern_at(i)->name);
	if (!naming || !signed_blocks)
		return;
	HC_FREE bool *is_used = hc_alloc(naming->labels.list.count, sizeof(bool));
	for (size_t id = 0; id < analysis->heap->count; id++)
		is_used[hc_labels_number(&naming->labels, id)] = true;
	for (size_t label = 1; label < naming->labels.list.count; label++)
		if (is_used[label] && naming->labels.list.items[label].name)
			offer(context, naming->labels.list.items[label].name);
	HC_EACH(use, &signed_blocks->uses)
		HC_EACH(base, &use->signature->bases)
			offer(context, *base);
}

struct advice {
	struct hc_suggester suggester;
	struct hc_names seen;
};

static void consider(void *context, const char *name)
{
	struct advice *advice = context;
	size_t known = advice->seen.list.count;

	if (hc_names_add(&advice->seen, name) == known)
		hc_suggester_offer(&advice->suggester, name);
}

static struct hc_error *unknown_type(struct hc_analysis *analysis, const char *text)
{
	struct advice advice = {.suggester.typed = text};
	HC_AUTO_TEXT nearest = {0};

	hc_offer_type_names(analysis, consider, &advice);
	hc_suggester_write(&advice.suggester,
			   *text == '%' ? "; 'help types' lists them"
					: "; 'summarize used' shows those that the core has",
			   &nearest);
	hc_names_deinit(&advice.seen);
	return hc_error_new("unknown %s '%.200s'%s", *text == '%' ? "pattern" : "type", text,
			    nearest.chars);
}

// False for an unknown name.
static bool find_named(struct hc_analysis *analysis, struct matcher *matcher)
{
	HC_FREE bool *labels = hc_alloc(matcher->naming->labels.list.count, sizeof(bool));
	HC_FREE char *simplified = hc_simplify_name(matcher->request.text, HC_LANGUAGE_CXX);
	const char *text = matcher->request.text;

	matcher->labels = labels;
	matcher->simplified = simplified;
	bool is_known = choose(matcher);
	if (is_known) {
		hc_heap_parallel(analysis->heap, "comparing types", match_names, matcher);
	} else if (hc_parse_number(text, 16, &matcher->first_word) &&
		   (isdigit((unsigned char)*text) ||
		    hc_core_module(analysis->core, matcher->first_word))) {
		// "Face" and "Bad" are numbers too, but more likely mistyped names.
		is_known = true;
		hc_heap_parallel(analysis->heap, "comparing words", match_first_word, matcher);
	}
	hc_map_deinit(&matcher->signatures);
	return is_known;
}

struct hc_error *hc_set_of_type(struct hc_analysis *analysis, struct hc_type_request request,
				uint64_t **out)
{
	const struct hc_heap *heap = analysis->heap;
	bool is_unsigned = !strcmp(request.text, "-"), is_unknown = !strcmp(request.text, "?");
	bool needs_signatures = !is_unknown && *request.text != '%', is_known = true;
	const struct hc_naming *naming = is_unsigned ? NULL : hc_analysis_naming(analysis);
	struct matcher matcher = {.naming = naming,
				  .signed_blocks =
					  needs_signatures ? hc_analysis_signed(analysis) : NULL,
				  .request = request};

	if ((!is_unsigned && !naming) || (needs_signatures && !matcher.signed_blocks))
		return hc_error_cancelled();
	*out = matcher.found = hc_bitmap_create(heap->count);
	if (is_unsigned) {
		hc_bitmap_set_range(*out, 0, heap->count);
		hc_bitmap_subtract(*out, matcher.signed_blocks->members, heap->count);
	} else if (is_unknown) {
		hc_heap_parallel(heap, "comparing types", match_unknown, &matcher);
	} else if (needs_signatures) {
		is_known = find_named(analysis, &matcher);
	} else if ((is_known = is_pattern(request.text))) {
		hc_heap_parallel(heap, "comparing types", match_pattern, &matcher);
	}
	return is_known || request.may_be_absent ? NULL : unknown_type(analysis, request.text);
}
