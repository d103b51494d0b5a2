#include "support/sketch.h"
#include "support/unit.h"

#include "naming/role.h"

#include <heapcore/naming/member_path.h>
#include <heapcore/util/work.h>

#define VTABLE (SKETCH_CODE + 0x110)
#define CLASS "libstdc++.so.6+0x110"

// A sketch without binaries, in which VTABLE is the vtable of a class that has no name.
struct subject {
	struct sketch *sketch;
	struct hc_binary_options options;
	struct hc_caveats caveats;
	struct hc_binaries *binaries;
	struct hc_survey *survey;
};

static int set_up(void **state)
{
	struct subject *subject = *state = HC_NEW(struct subject);

	subject->sketch = sketch_create();
	subject->options.none = true;
	SKETCH_WORDS(subject->sketch, VTABLE, SKETCH_CODE + 0x800);
	assert_ok(hc_binaries_create(&subject->sketch->core, &subject->options, &subject->caveats,
				     &subject->binaries));
	return 0;
}

static int tear_down(void **state)
{
	struct subject *subject = *state;

	hc_set_cancelled(false);
	hc_survey_destroy(subject->survey);
	hc_binaries_destroy(subject->binaries);
	hc_caveats_deinit(&subject->caveats);
	sketch_destroy(subject->sketch);
	free(subject);
	return 0;
}

HC_DEFINE_AUTO(hc_naming)

static const uint64_t *never_mark(void *context)
{
	(void)context;
	fail_msg("without types to guess at, nothing needs the marking");
	return NULL;
}

static struct hc_naming *find_types(struct subject *subject, const uint64_t *scope)
{
	if (!subject->survey)
		subject->survey = hc_survey_create(subject->sketch->roots, subject->binaries,
						   &subject->caveats);
	return hc_naming_create(subject->survey,
				(struct hc_naming_request){scope, .anchored = never_mark});
}

static void assert_named(const struct hc_naming *naming, uint64_t address, const char *name,
			 const char *source)
{
	const struct hc_label *label = hc_naming_label(naming, hc_heap_find(naming->heap, address));

	assert_string_equal(label->name ?: "none", name);
	assert_string_equal(hc_label_source_name(label) ?: "none", source);
}

static uint64_t add_object(struct sketch *sketch, uint64_t first, uint64_t second)
{
	uint64_t object = sketch_alloc(sketch, 64);

	SKETCH_WORDS(sketch, object, VTABLE, first, second);
	return object;
}

TEST(a_vector_of_objects_is_no_object)
{
	struct subject *subject = *state;
	uint64_t object = add_object(subject->sketch, 0, 0),
		 body = add_object(subject->sketch, 0, 0);

	SKETCH_WORDS(subject->sketch, SKETCH_GLOBALS, body, body + 64, body + 64);
	HC_AUTO(hc_naming) *naming = find_types(subject, NULL);
	assert_named(naming, object, CLASS, "vtable");
	assert_named(naming, body, "%VectorBody", "pattern");
}

TEST(a_block_is_named_after_its_one_owner_or_else_its_contents)
{
	struct subject *subject = *state;
	struct sketch *sketch = subject->sketch;
	uint64_t owned = sketch_alloc(sketch, 16), disputed = sketch_alloc(sketch, 16),
		 element = sketch_alloc(sketch, 16);
	uint64_t popped = sketch_alloc(sketch, 32), body = sketch_alloc(sketch, 16);

	add_object(sketch, owned, disputed);
	add_object(sketch, disputed, 0);
	SKETCH_WORDS(sketch, add_object(sketch, 0, 0) + 24, body, body + 8, body + 16);
	SKETCH_WORDS(sketch, body, element, popped);
	sketch_write(sketch, popped, "only a spare word leads here", 28);
	HC_AUTO(hc_naming) *naming = find_types(subject, NULL);
	assert_named(naming, owned, "none", "none");
	// A cancelled attempt does no harm.
	hc_set_cancelled(true);
	hc_naming_name_the_rest(naming);
	hc_set_cancelled(false);
	hc_naming_name_the_rest(naming);
	assert_named(naming, owned, CLASS "+0x8", "owner");
	assert_named(naming, element, CLASS "+0x18[]", "owner");
	assert_named(naming, disputed, "zeros", "contents");
	assert_named(naming, popped, "text", "contents");
	assert_null(hc_label_type(hc_naming_label(naming, hc_heap_find(sketch->heap, owned))));
}

TEST(a_scope_gets_the_names_of_the_whole_and_no_others)
{
	struct subject *subject = *state;
	struct sketch *sketch = subject->sketch;
	uint64_t inside = add_object(sketch, 0, 0), outside = add_object(sketch, 0, 0);
	uint64_t text = sketch_string(sketch, inside + 8, "a text too long to lie inline", 30);
	HC_FREE uint64_t *scope = hc_bitmap_create(sketch->heap->count);

	hc_bit_set(scope, hc_heap_find(sketch->heap, inside));
	hc_bit_set(scope, hc_heap_find(sketch->heap, text));
	HC_AUTO(hc_naming) *part = find_types(subject, scope);
	HC_AUTO(hc_naming) *whole = find_types(subject, NULL);
	for (int i = 0; i < 2; i++) {
		assert_named(i ? part : whole, inside, CLASS, "vtable");
		assert_named(i ? part : whole, text, "%LongString", "pattern");
		assert_int_equal(
			hc_naming_header(i ? part : whole, hc_heap_find(sketch->heap, text)),
			inside + 8);
	}
	assert_named(part, outside, "none", "none");
	assert_named(whole, outside, CLASS, "vtable");
}

TEST(labels_keep_their_blocks_when_they_outgrow_two_bytes)
{
	enum {
		COUNT = 70000
	};
	const struct hc_role no_role = {0};
	struct hc_labels labels;

	hc_labels_init(&labels, COUNT, &no_role);
	const struct hc_label *early = labels.list.items;
	for (int is_repeat = 0; is_repeat < 2; is_repeat++)
		for (hc_id id = 0; id < COUNT; id++) {
			uint32_t number =
				hc_labels_add(&labels, (struct hc_label){hc_grouped(id).text,
									 .source = HC_FROM_OWNER});
			if (!is_repeat)
				hc_labels_set(&labels, id, number);
			assert_int_equal(hc_labels_number(&labels, id), id + 1);
			assert_int_equal(number, id + 1);
		}
	assert_ptr_equal(early->role, &no_role); // it has not been freed
	hc_labels_deinit(&labels);
}

TEST(a_guess_keeps_its_source_but_is_shown_as_a_guess)
{
	struct hc_label label = {"%VectorBody", HC_FROM_SHAPE, .confidence = HC_GUESSED_TYPE};

	assert_string_equal(hc_label_source_name(&label), "guess");
	assert_string_equal(hc_label_caveat(&label), " (a guess)");
	assert_string_equal(hc_label_type(&label), "%VectorBody");
}

TEST(paths_that_differ_in_their_indexes_merge)
{
	static const char name[] = "items[3]";
	struct hc_member_path paths[2];
	HC_AUTO_TEXT text = {0};

	for (int i = 0; i < 2; i++) {
		hc_member_path_set(&paths[i], HC_STEP_INDEX, 11 + i);
		paths[i].steps[paths[i].count++] = (struct hc_member_step){HC_STEP_FIELD, 0, name};
	}
	assert_int_not_equal(hc_member_path_hash(&paths[0]), hc_member_path_hash(&paths[1]));
	hc_member_path_write(&paths[1], 0, &text);
	for (int i = 0; i < 2; i++)
		hc_member_path_merge_indexes(&paths[i]);
	assert_int_equal(hc_member_path_hash(&paths[0]), hc_member_path_hash(&paths[1]));
	hc_member_path_write(&paths[1], 0, &text);
	assert_string_equal(text.chars, "[12].items[3][*].items[3]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_vector_of_objects_is_no_object, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			a_block_is_named_after_its_one_owner_or_else_its_contents, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(a_scope_gets_the_names_of_the_whole_and_no_others,
						set_up, tear_down),
		cmocka_unit_test(labels_keep_their_blocks_when_they_outgrow_two_bytes),
		cmocka_unit_test(a_guess_keeps_its_source_but_is_shown_as_a_guess),
		cmocka_unit_test(paths_that_differ_in_their_indexes_merge),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
