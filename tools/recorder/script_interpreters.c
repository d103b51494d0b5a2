// SPDX-License-Identifier: MIT
// Notices an interpreter by its exported symbols when a stack first passes through it. So it does
// not matter whether it was there before the recorder, or comes later by dlopen().
#include "script.h"

const struct hcr_script_reader *const hcr_script_readers[HCR_LANGUAGES] = {
	[HCR_PYTHON] = &hcr_python_reader, [HCR_RUBY] = &hcr_ruby_reader};

static const struct hcr_module *homes[HCR_LANGUAGES];

void hcr_interpreters_start(void)
{
	for (unsigned language = 0; language < HCR_LANGUAGES; language++)
		hcr_script_readers[language]->prepare();
}

static bool is_loaded(enum hcr_language language)
{
	const struct hcr_module *home = HCR_LOAD(homes[language]);

	return home && !HCR_LOAD(home->is_unloaded) &&
	       home->id == HCR_LOAD(hcr_header.interpreters[language].module);
}

void hcr_interpreters_notice(const struct hcr_module *module, const struct hcr_image *image)
{
	for (unsigned language = 0; image->dynamic && language < HCR_LANGUAGES; language++) {
		struct hcr_interpreter *interpreter = &hcr_header.interpreters[language];
		if (is_loaded(language) ||
		    !hcr_script_readers[language]->recognize(image, interpreter))
			continue;
		// The layouts are those of 64-bit processors.
		interpreter->is_known = interpreter->is_known && HCR_HAS_OWN_UNWINDER &&
					hcr_places_start() && hcr_heat_start();
		HCR_PUBLISH(interpreter->module, module->id);
		HCR_PUBLISH(homes[language], module);
	}
}

bool hcr_interpreters_have(enum hcr_language language)
{
	return is_loaded(language) && hcr_header.interpreters[language].is_known;
}
