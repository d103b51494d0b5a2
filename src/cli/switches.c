#include "cli/switches.h"

#include <heapcore/util/text.h>

static const struct known_switch {
	const char *setting;
	const char *module; // a part of the name of one in which it has a side effect
	const char *side_effect;
	bool is_for_recording;
} known[] = {
	// Before 2.76, GLib carves small blocks from pages that it links together.
	{"G_SLICE=always-malloc", NULL, NULL, false},
	// Without it, Ruby drops its own structures at exit, and they look lost.
	{"RUBY_FREE_AT_EXIT=1", "ruby", "Ruby 3.3 and later warn of that on standard error", false},
	// Without it, Python keeps small objects in pools of its own, where they get no call stack.
	{"PYTHONMALLOC=malloc", NULL, NULL, true},
};

static bool has_variable(char *const *environment, const char *setting)
{
	for (; *environment; environment++)
		if (!strncmp(*environment, setting, strcspn(setting, "=") + 1))
			return true;
	return false;
}

struct hc_switches hc_switches_set(char *const *environment, bool is_wanted, bool is_recording)
{
	struct hc_switches switches = {0};

	for (char *const *variable = environment; *variable; variable++)
		HC_PUSH(&switches.environment, *variable);
	for (size_t i = 0; is_wanted && i < HC_LENGTH(known); i++) {
		if (has_variable(environment, known[i].setting) ||
		    (known[i].is_for_recording && !is_recording))
			continue;
		HC_PUSH(&switches.environment, known[i].setting);
		HC_PUSH(&switches.added, known[i].setting);
	}
	HC_PUSH(&switches.environment, NULL);
	return switches;
}

static const char *side_effect_of(const char *setting, const struct hc_core *core)
{
	for (size_t i = 0; i < HC_LENGTH(known); i++)
		HC_EACH(module, &core->modules)
			if (known[i].setting == setting && known[i].module &&
			    strstr(module->name, known[i].module))
				return known[i].side_effect;
	return NULL;
}

void hc_switches_add_note(const struct hc_switches *switches, const struct hc_core *core,
			  struct hc_caveats *caveats)
{
	HC_AUTO_TEXT list = {0};

	HC_EACH(setting, &switches->added) {
		const char *side_effect = side_effect_of(*setting, core);
		hc_text_printf(&list, "%s%s",
			       !list.length			       ? ""
			       : setting == &HC_LAST(&switches->added) ? " and "
								       : ", ",
			       *setting);
		if (side_effect)
			hc_text_printf(&list, " (%s)", side_effect);
	}
	if (list.length)
		hc_caveats_note(caveats,
				"the program ran with %s; --keep-environment prevents that",
				list.chars);
}

void hc_switches_deinit(struct hc_switches *switches)
{
	free(switches->environment.items);
	free(switches->added.items);
}
