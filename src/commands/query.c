#include "commands/query.h"

#include <heapcore/util/work.h>

static struct hc_error *apply_size(struct hc_query *query, const char *value)
{
	struct hc_error *error = hc_parse_hex(value, "size", &query->smallest);

	query->largest = query->smallest;
	return error;
}

static struct hc_error *apply_minsize(struct hc_query *query, const char *value)
{
	return hc_parse_hex(value, "size", &query->smallest);
}

static struct hc_error *apply_maxsize(struct hc_query *query, const char *value)
{
	return hc_parse_hex(value, "size", &query->largest);
}

static struct hc_error *apply_limit(struct hc_query *query, const char *value)
{
	return hc_take_limit(&(struct hc_args){(const char *[]){"/limit", value}, 2},
			     &query->limit);
}

static const struct hc_switch switches[] = {
	{"/size", "SIZE", "of exactly this size", apply_size},
	{"/minsize", "SIZE", "at least this large", apply_minsize},
	{"/maxsize", "SIZE", "at most this large", apply_maxsize},
	{"/limit", "N", "show only the first N; the total still counts all", apply_limit},
};

const struct hc_switch *hc_switch_at(size_t index)
{
	return index < HC_LENGTH(switches) ? &switches[index] : NULL;
}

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
		hc_suggester_write(&suggester, "; 'help sets' lists them", &advice);
		return hc_error_new("unknown set '%.80s'%s", args->items[0], advice.chars);
	}
	size_t taken = 1;
	for (const char *word = query->kind->arguments; word && *word;
	     word = strchr(word + 1, ' '), taken++) {
		if (taken == args->count)
			return hc_error_new("the set lacks an argument; write '%s %s'",
					    query->kind->name, query->kind->arguments);
		struct hc_error *error =
			hc_parse_hex(args->items[taken], "address", &query->arguments[taken - 1]);
		if (error)
			return error;
	}
	*args = (struct hc_args){args->items + taken, args->count - taken};
	return NULL;
}

static struct hc_error *parse_switch(const char *name, const char *value, struct hc_query *query)
{
	struct hc_suggester suggester = {.typed = name};
	HC_AUTO_TEXT advice = {0};

	for (const struct hc_switch *known = switches; known < switches + HC_LENGTH(switches);
	     known++) {
		if (!strcmp(known->name, name))
			return value ? known->apply(query, value)
				     : hc_error_new("%s needs a value; write '%s %s'", name, name,
						    known->value);
		hc_suggester_offer(&suggester, known->name);
	}
	hc_suggester_write(&suggester, "; 'help switches' lists them", &advice);
	return hc_error_new("unknown switch '%.80s'%s", name, advice.chars);
}

struct hc_error *hc_query_run(struct hc_session *session, struct hc_args args,
			      struct hc_query *query)
{
	const struct hc_heap *heap = session->analysis->heap;
	struct hc_error *error = parse_set(&args, query);

	query->largest = query->limit = UINT64_MAX;
	for (size_t i = 0; !error && i < args.count; i += 2)
		error = parse_switch(args.items[i], i + 1 < args.count ? args.items[i + 1] : NULL,
				     query);
	if (!error)
		error = query->kind->build(session->analysis, query->arguments, &query->set);
	if (error)
		return error;
	hc_set_keep_sizes(heap, &query->set, query->smallest, query->largest);
	if (query->set.members)
		query->total = hc_heap_total(heap, query->set.members);
	HC_EACH(area, &query->set.areas)
		hc_total_add(&query->total, (struct hc_total){1, hc_range_size(area->range)});
	return hc_cancelled() ? hc_error_cancelled() : NULL;
}

void hc_query_deinit(struct hc_query *query)
{
	hc_set_deinit(&query->set);
}

bool hc_query_next(const struct hc_session *session, struct hc_query *query,
		   struct hc_allocation *allocation)
{
	const struct hc_heap *heap = session->analysis->heap;

	return query->limit-- && hc_out_is_open(session->out) &&
	       hc_heap_next(heap, query->set.members, 0, heap->count, allocation);
}
