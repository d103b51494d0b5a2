// The allocations of a type, as a query names it.
#pragma once

#include <heapcore/analysis/naming.h>

struct hc_type_request {
	// A type's name, in which blanks and default template arguments make no difference; a
	// %Pattern; a first word; "-" for no signature; or "?" for no known type.
	const char *text;
	bool with_derived; // classes that inherit from it, too
	bool may_be_absent;
};

// A bitmap by id, which the caller frees. An unknown name is an error that gives the nearest.
struct hc_error *hc_set_of_type(struct hc_analysis *analysis, struct hc_type_request request,
				uint64_t **out);
// Offers every pattern, and every name of a type that the core has; some more than once.
void hc_offer_type_names(struct hc_analysis *analysis,
			 void (*offer)(void *context, const char *name), void *context);

// The signatures of the used allocations.
struct hc_signed {
	uint64_t *members;
	HC_VEC(struct hc_signature_use {
		const struct hc_signature *signature;
		uint64_t count;
	}) uses; // in the order of first use
};
const struct hc_signed *hc_analysis_signed(struct hc_analysis *analysis);
