#include "commands/document.h"
#include "commands/export_dot.h"
#include "commands/export_pprof.h"

#include <heapcore/analysis/flame.h>
#include <heapcore/output/graphs.h>
#include <heapcore/record/preload.h>
#include <heapcore/util/work.h>

extern const struct hc_command hc_command_export;

static void write_stack(struct hc_out *out, const struct hc_flame *flame, uint32_t leaf)
{
	HC_FREE_VEC hc_u32s path = {0};

	for (uint32_t at = leaf; at || !path.count; at = flame->nodes.items[at].parent)
		HC_PUSH(&path, at);
	while (path.count) {
		hc_folded_frame(out, flame->nodes.items[HC_POP(&path)].name);
		hc_out_literal(out, path.count ? ";" : " ");
	}
	hc_out_decimal(out, flame->nodes.items[leaf].own);
	hc_out_newline(out);
}

// `args` is what follows the file.
static struct hc_error *choose_tree(struct hc_session *session, struct hc_args args, bool *by_site)
{
	const char *tree = args.count ? args.items[0] : "owners";

	*by_site = !strcmp(tree, "sites");
	if (args.count > 1 || (!*by_site && strcmp(tree, "owners") != 0))
		return hc_usage_error(&hc_command_export, "stacks are of owners or of sites");
	if (*by_site && !hc_analysis_sites(session->analysis))
		return hc_cancelled() ? hc_error_cancelled()
				      : hc_record_advise("this core has no call stacks");
	return NULL;
}

static struct hc_error *write_folded(struct hc_session *session, struct hc_args args,
				     struct hc_out *out)
{
	bool by_site;
	struct hc_error *error = choose_tree(session, args, &by_site);

	if (error)
		return error;
	HC_AUTO(hc_flame) *flame =
		(by_site ? hc_flame_of_sites : hc_flame_of_owners)(session->analysis);
	if (!flame)
		return hc_error_cancelled();
	for (uint32_t i = 0; i < flame->nodes.count && hc_out_is_open(out); i++)
		if (flame->nodes.items[i].own)
			write_stack(out, flame, i);
	return NULL;
}

static struct hc_error *write_pprof(struct hc_session *session, struct hc_args args,
				    struct hc_out *out)
{
	bool by_site;
	struct hc_error *error = choose_tree(session, args, &by_site);

	return error ? error
		     : (by_site ? hc_export_pprof_sites : hc_export_pprof_owners)(session, out);
}

static const struct format {
	const char *name;
	struct hc_error *(*write)(struct hc_session *session, struct hc_args args,
				  struct hc_out *out);
} formats[] = {{"folded", write_folded}, {"pprof", write_pprof}, {"dot", hc_export_dot}};

static const char *format_at(size_t index)
{
	return index < HC_LENGTH(formats) ? formats[index].name : NULL;
}

static struct hc_error *run_export(struct hc_session *session, struct hc_args args)
{
	const struct format *format = NULL;

	for (size_t i = 0; args.count > 1 && i < HC_LENGTH(formats); i++)
		format = strcmp(args.items[0], formats[i].name) ? format : &formats[i];
	if (!format)
		return hc_usage_error(&hc_command_export, "name a format, then a file");
	if (format->write == hc_export_dot && args.count == 2)
		return hc_usage_error(&hc_command_export, "name a file, then a set");
	struct hc_error *error =
		hc_write_document(session, args.items[1], format->write,
				  (struct hc_args){args.items + 2, args.count - 2});
	if (!error && !session->settings->json && strcmp(args.items[1], "/dev/stdout") != 0)
		hc_write_notes(session);
	return error;
}

const struct hc_command hc_command_export = {
	.name = "export",
	.usage = "folded FILE [owners | sites] | pprof FILE [owners | sites] | dot FILE SET [TYPE] "
		 "[/switch VALUE]...",
	.summary = "Write a profile for pprof or a flame graph, or a set for Graphviz",
	.details = "'folded' is all used bytes by owner or by call stack, for flamegraph.pl and "
		   "speedscope.\n"
		   "'pprof' is the same as a heap profile, with names that two cores can be "
		   "compared by.\n"
		   "'dot' draws at most 500 allocations and 1,000 references, with their roots.\n",
	.examples = "export folded heap.folded\n"
		    "export pprof heap.pprof\n"
		    "export dot leak.dot allocation 55d90dacc2a0 /extend ~>\n",
	.group = HC_GROUP_FILES,
	.run = run_export,
	.topic_at = format_at,
};
