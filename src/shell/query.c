#include <heapcore/shell/query.h>

#include <heapcore/analysis/naming.h>
#include <heapcore/record/preload.h>
#include <heapcore/util/work.h>

#include <inttypes.h>

static struct hc_error *parse_set(struct hc_args *args, struct hc_query *query)
{
	HC_AUTO_TEXT advice = {0};

	if (!args->count)
		return hc_error_new(
			"name a set, such as 'used' or 'leaked'; 'help sets' lists them");
	struct hc_suggester suggester = {.typed = args->items[0]};
	for (size_t i = 0;
	     (query->kind = hc_set_kind_at(i)) && strcmp(query->kind->name, args->items[0]) != 0;
	     i++)
		hc_suggester_offer(&suggester, query->kind->name);
	if (!query->kind) {
		hc_suggester_write(&suggester,
				   "; 'help sets' lists them, and 'top NAME' finds a variable",
				   &advice);
		return hc_error_new("unknown set '%.80s'%s", args->items[0], advice.chars);
	}
	size_t taken = 1;
	for (const char *word = query->kind->arguments; word && *word;
	     word = strchr(word + 1, ' '), taken++) {
		if (taken == args->count || args->items[taken][0] == '/')
			return hc_error_new("the set lacks an argument; write '%s %s'",
					    query->kind->name, query->kind->arguments);
		struct hc_error *error =
			hc_parse_hex(args->items[taken], taken > 1 ? "offset" : "address",
				     &query->request.arguments[taken - 1]);
		if (error)
			return error;
	}
	*args = (struct hc_args){args->items + taken, args->count - taken};
	return NULL;
}

static struct hc_error *parse_query(struct hc_args args, struct hc_query *query)
{
	struct hc_error *error = parse_set(&args, query);

	if (error)
		return error;
	query->largest = query->limit = query->oldest = query->show_up_to = UINT64_MAX;
	// A type's name may have blanks, and so be several words.
	for (; args.count && args.items[0][0] != '/'; args.items++, args.count--)
		hc_text_printf(&query->type, "%s%s", query->type.length ? " " : "", args.items[0]);
	if (query->type.length && query->kind->range_noun)
		return hc_error_new("'%s' is a set of ranges, which have no type; drop '%.80s'",
				    query->kind->name, query->type.chars);
	return hc_query_parse_switches(args, query);
}

static struct hc_error *keep_recorded(struct hc_analysis *analysis, struct hc_query *query)
{
	const struct hc_sites *sites =
		query->has_ages ? hc_analysis_sites(analysis) : hc_analysis_any_sites(analysis);

	if (!sites)
		return hc_cancelled()
			       ? hc_error_cancelled()
			       : hc_record_advise(query->has_ages ? "an age needs call stacks"
								  : "/function needs call stacks");
	HC_EACH(function, &query->functions)
		hc_sites_keep_function(sites, *function, query->set.members);
	if (query->has_ages)
		hc_sites_keep_ages(sites, query->youngest, query->oldest, query->set.members);
	return NULL;
}

static struct hc_error *find_members(struct hc_analysis *analysis, struct hc_query *query)
{
	const struct hc_heap *heap = analysis->heap;
	HC_FREE uint64_t *typed = NULL;
	struct hc_error *error = query->kind->build(analysis, &query->request, &query->set);

	if (error || (error = hc_query_type(analysis, query, query->type.chars, &typed)))
		return error;
	if (typed)
		hc_bitmap_intersect(query->set.members, typed, heap->count);
	hc_set_keep_sizes(heap, &query->set, query->smallest, query->largest);
	if (query->allocator)
		hc_set_keep_allocator(heap, &query->set, query->allocator);
	if ((query->functions.count || query->has_ages) && (error = keep_recorded(analysis, query)))
		return error;
	HC_EACH(each, &query->bounds) {
		if ((error = hc_query_type(analysis, query, each->type, &each->bound.others)))
			return error;
		hc_set_keep_linked(analysis, &query->set, &each->bound, query->request.skips);
	}
	if (query->sample_base)
		hc_set_keep_sample(heap, &query->set, query->sample_base);
	if (query->extensions.count && (error = hc_query_extend(analysis, query)))
		return error;

	if (query->set.members)
		query->total = hc_heap_total(heap, query->set.members);
	HC_EACH(area, &query->set.areas)
		hc_total_add(&query->total, (struct hc_total){1, hc_range_size(area->range)});
	return hc_cancelled() ? hc_error_cancelled() : NULL;
}

static bool matches_as_decimal(struct hc_analysis *analysis, struct hc_args args,
			       const struct hc_query *as_written)
{
	HC_AUTO_QUERY query = {.sizes_are_decimal = true};
	HC_AUTO(hc_error) *error = parse_query(args, &query);

	if (error ||
	    (query.smallest == as_written->smallest && query.largest == as_written->largest))
		return false;
	error = find_members(analysis, &query);
	return !error && query.total.count;
}

static void change_derived(struct hc_analysis *analysis, const struct hc_query *query)
{
	uint64_t *derived = hc_analysis_derived(analysis);
	size_t count = analysis->heap->count;

	if (derived && query->operation == HC_DERIVED_ASSIGN)
		hc_bitmap_intersect(derived, query->set.members, count);
	if (derived)
		(query->operation == HC_DERIVED_SUBTRACT ? hc_bitmap_subtract : hc_bitmap_unite)(
			derived, query->set.members, count);
}

static void sort_members(struct hc_analysis *analysis, struct hc_query *query)
{
	hc_set_sort_by_size(analysis, &query->set, query->sorting == HC_SORT_RESIDENT,
			    query->limit);
}

struct hc_error *hc_query_run(struct hc_session *session, struct hc_args args,
			      struct hc_query *query)
{
	struct hc_error *error = parse_query(args, query);

	if (error || (error = find_members(session->analysis, query)))
		return error;
	if (query->sorting && !query->set.members)
		sort_members(session->analysis, query);
	if (query->operation)
		change_derived(session->analysis, query);
	if (session->is_interactive && !query->total.count)
		query->matches_as_decimal = matches_as_decimal(session->analysis, args, query);
	return NULL;
}

void hc_query_deinit(struct hc_query *query)
{
	HC_EACH(each, &query->bounds) {
		free(each->bound.others);
		free(each->type);
	}
	free(query->bounds.items);
	free(query->type.chars);
	free(query->functions.items);
	free(query->extensions.items);
	free(query->steps.items);
	hc_set_deinit(&query->set);
}

// Those that came before the member which is next.
static void write_comments(const struct hc_session *session, struct hc_query *query)
{
	const struct hc_heap *heap = session->analysis->heap;

	for (; query->steps_told < query->steps.count; query->steps_told++) {
		const struct hc_extension_step *step = &query->steps.items[query->steps_told];
		if (step->reached > query->visited)
			break;
		hc_out_styled_line(
			session->out, HC_DIM, "# From %" PRIx64 " by '%s' to %" PRIx64 "%s",
			hc_heap_get(heap, step->from).address, query->extensions.items[step->rule],
			hc_heap_get(heap, step->to).address,
			step->is_repeat ? ", which was reached before" : "");
	}
}

bool hc_query_next(const struct hc_session *session, struct hc_query *query,
		   struct hc_allocation *allocation)
{
	const struct hc_heap *heap = session->analysis->heap;
	hc_id id;

	if (query->visited == query->limit || !hc_out_is_open(session->out))
		return false;
	if (query->sorting && !query->visited)
		sort_members(session->analysis, query);
	if (!session->settings->json && !query->sorting)
		write_comments(session, query);
	if (!hc_set_next(heap, &query->set, &query->position, &id))
		return false;
	query->visited++;
	hc_heap_seek(heap, allocation, id);
	return true;
}
