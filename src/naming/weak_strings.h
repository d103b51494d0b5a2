#pragma once

#include <heapcore/naming/survey.h>

// Takes back the claims of strings that the rest of the heap speaks against, and their spare words.
void hc_revoke_weak_strings(struct hc_survey *survey);
