// What may follow the words at the prompt.
#include <heapcore/shell/query.h>

#include <heapcore/analysis/set_types.h>

#include <strings.h>

struct offering {
	void (*offer)(void *context, const char *word);
	void *context;
	const char *begun; // the words of a type's name that are complete, and a blank
};

static void offer_rest_of_name(void *context, const char *name)
{
	const struct offering *offering = context;

	if (hc_starts_with(name, offering->begun))
		offering->offer(offering->context, name + strlen(offering->begun));
}

static void offer_choices(const struct offering *offering, const char *choices)
{
	for (const char *rest = choices; strchr(choices, '|') && *rest;) {
		HC_FREE char *choice = hc_strndup(rest, strcspn(rest, "|"));
		offering->offer(offering->context, choice);
		rest += strlen(choice) + (rest[strlen(choice)] == '|');
	}
}

static size_t count_arguments(const char *set)
{
	const struct hc_set_kind *kind;
	size_t count = 0;

	for (size_t i = 0; (kind = hc_set_kind_at(i)); i++)
		if (!strcmp(kind->name, set))
			for (const char *at = kind->arguments; at && *at; at = strchr(at + 1, ' '))
				count++;
	return count;
}

// `words` starts with the set.
static void complete_query(struct hc_session *session, struct hc_args words, const char *typed,
			   struct offering *offering)
{
	size_t type_at = 1 + count_arguments(words.items[0]), at = type_at;
	const struct hc_switch *known;
	HC_AUTO_TEXT begun = {0};

	if (words.count < type_at)
		return;
	for (size_t i = 0; (known = hc_switch_at(i)); i++)
		if (!strcasecmp(HC_LAST(&words), known->name)) {
			offer_choices(offering, known->value);
			return;
		}
	for (; at < words.count && words.items[at][0] != '/'; at++)
		hc_text_printf(&begun, "%s ", words.items[at]);
	for (size_t i = 0;
	     (at > type_at || *typed == '/' || at < words.count) && (known = hc_switch_at(i)); i++)
		offering->offer(offering->context, known->name);
	// Names take a pass over the heap, which a switch is not worth.
	offering->begun = hc_text_get(&begun);
	if (at == words.count && *typed != '/' && session->analysis && session->analysis->heap)
		hc_offer_type_names(session->analysis, offer_rest_of_name, offering);
}

void hc_complete(struct hc_session *session, struct hc_args before, const char *typed,
		 void (*offer)(void *context, const char *word), void *context)
{
	struct offering offering = {offer, context, ""};
	const struct hc_command *command = NULL;
	const struct hc_set_kind *kind;

	if (before.count)
		hc_error_destroy(hc_command_find(before.items[0], &command));
	const char *name = command && before.count == 1 ? command->name : "";
	for (size_t i = 0; *name && command->topic_at && command->topic_at(i); i++)
		offer(context, command->topic_at(i));
	if (!strcmp(name, "redirect"))
		offer_choices(&offering, "on|off");
	if (!strcmp(name, "summarize"))
		offer(context, "signatures");
	if (!before.count || !strcmp(name, "help")) {
		for (size_t i = 0; (command = hc_command_at(i)); i++)
			offer(context, command->name);
	} else if (command && strstr(command->usage, "SET") && before.count == 1) {
		for (size_t i = 0; (kind = hc_set_kind_at(i)); i++)
			offer(context, kind->name);
	} else if (command && strstr(command->usage, "SET")) {
		complete_query(session, (struct hc_args){before.items + 1, before.count - 1}, typed,
			       &offering);
	}
}
