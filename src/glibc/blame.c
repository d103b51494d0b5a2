// Reads from an overwritten size what kind of write it was. One that comes from the allocation
// before changes the low bytes first, and one from below the chunk's own start the high bytes. A
// write of exactly the whole word could be either; overflows are by far the more common.
#include "glibc/breaks.h"

#include <heapcore/util/text.h>

struct scene {
	const struct hc_glibc *glibc;
	struct hc_break found;
	uint64_t field, user, size_word;
	uint64_t true_size;   // as far as the next sound chunk; 0 where there is none
	struct hc_range same; // around the field's first byte, the bytes that equal it
};

static int byte_at(const struct hc_glibc *glibc, uint64_t address)
{
	const uint8_t *byte = hc_mem_view(glibc->mem, address, 1);

	return byte ? *byte : -1;
}

static struct hc_range find_same_bytes(const struct scene *scene, uint64_t end)
{
	const struct hc_glibc *glibc = scene->glibc;
	uint64_t start =
		scene->found.before ? hc_chunk_user(glibc, scene->found.before) : scene->field;
	struct hc_range same = {scene->field, scene->field + 1};
	int byte = byte_at(glibc, scene->field);

	// Zeros may as well be memory that nothing has touched.
	if (!byte) {
		start = HC_MAX(start, scene->field - glibc->word);
		end = scene->user;
	}
	while (same.start > start && byte_at(glibc, same.start - 1) == byte)
		same.start--;
	while (same.end < end && byte_at(glibc, same.end) == byte)
		same.end++;
	return same;
}

static unsigned intact_low_bytes(const struct scene *scene)
{
	uint64_t wrong = (scene->size_word ^ scene->true_size) & ~(PREV_INUSE | NON_MAIN_ARENA);

	return scene->true_size && wrong ? __builtin_ctzll(wrong) / 8 : 0;
}

// A fill of the chunk that began a little early, or a write that spared a free neighbour's footer.
static bool came_from_above(const struct scene *scene)
{
	enum {
		EARLY = 32
	};
	const struct hc_glibc *glibc = scene->glibc;
	struct hc_break found = scene->found;
	uint64_t end = found.resume + glibc->word, lead = scene->field - scene->same.start;

	if (!found.before || (hc_mem_peek(glibc->mem, found.chunk) == found.chunk - found.before &&
			      hc_chunk_is_in_bin(glibc, found.before)))
		return true;
	return lead && lead <= EARLY && scene->same.start > hc_chunk_user(glibc, found.before) &&
	       scene->true_size > 2 * EARLY && scene->same.end <= end &&
	       end - scene->same.end < glibc->alignment;
}

// Below 256, a whole word of zeros looks the same as one zero, unless that ends a text.
static bool is_one_byte(const struct scene *scene)
{
	return scene->true_size && !((scene->size_word ^ scene->true_size) >> 8) &&
	       (scene->size_word || byte_at(scene->glibc, scene->field - 1) > 0);
}

static void blame_overflow(const struct scene *scene, bool is_top, hc_faults *faults)
{
	const struct hc_glibc *glibc = scene->glibc;
	uint64_t culprit = hc_chunk_user(glibc, scene->found.before);
	uint64_t wrong = scene->size_word ^ scene->true_size;
	bool one_byte = is_one_byte(scene);
	struct hc_range bytes = {scene->field, scene->user};
	HC_AUTO_TEXT more = {0};

	if (one_byte)
		bytes.end = bytes.start + 1;
	else if (scene->same.end > scene->user)
		bytes.end = scene->same.end;
	else if (scene->size_word && wrong >> 8)
		bytes.end = bytes.start + 8 - __builtin_clzll(wrong) / 8;
	if (bytes.end > scene->user)
		hc_text_printf(&more, "; the byte 0x%02x goes on for %s bytes",
			       byte_at(glibc, scene->field), hc_grouped(hc_range_size(bytes)).text);
	else if (!one_byte && !is_top && scene->same.start == scene->field &&
		 scene->same.end == scene->user)
		hc_text_add(&more, "; a write just below that chunk would look the same");
	hc_fault_add(faults, one_byte ? HC_DAMAGE_OFF_BY_ONE : HC_DAMAGE_OVERFLOW, bytes, culprit,
		     "%s past the end of the allocation at 0x%" PRIx64
		     " changed the size of the %schunk at 0x%" PRIx64 " to 0x%" PRIx64 "%s",
		     one_byte ? "one byte written" : "a write", culprit, is_top ? "top " : "",
		     scene->user, scene->size_word, hc_text_get(&more));
}

bool hc_break_blame(const struct hc_chain *chain, struct hc_break found, hc_faults *faults)
{
	const struct hc_glibc *glibc = chain->glibc;
	bool is_top = found.chunk == chain->top;
	struct scene scene = {.glibc = glibc,
			      .found = found,
			      .field = found.chunk + glibc->word,
			      .user = hc_chunk_user(glibc, found.chunk),
			      .size_word = hc_chunk_size_word(glibc, found.chunk),
			      .true_size = found.resume ? found.resume - found.chunk : 0};
	unsigned intact = is_top ? 0 : intact_low_bytes(&scene);

	scene.same =
		find_same_bytes(&scene, found.resume ? found.resume + glibc->word : chain->end);
	if (found.rival)
		hc_fault_add(
			faults, HC_DAMAGE_OVERFLOW, (struct hc_range){scene.field, scene.user}, 0,
			"the size of the chunk at 0x%" PRIx64
			" leads to no header: either a write just before it changed that size, "
			"or it overflowed itself, at 0x%" PRIx64,
			scene.user, found.rival + glibc->word);
	else if (intact >= 2)
		HC_PUSH(faults, hc_fault_underflow(glibc, scene.field + intact, scene.user));
	else if (!is_top && came_from_above(&scene))
		HC_PUSH(faults, hc_fault_underflow(glibc, scene.same.start, scene.user));
	else if (found.before)
		blame_overflow(&scene, is_top, faults);
	else
		hc_fault_add(faults, HC_DAMAGE_WILD_WRITE,
			     (struct hc_range){scene.field, scene.user}, 0,
			     "the size of the top chunk at 0x%" PRIx64 " reads 0x%" PRIx64,
			     scene.user, scene.size_word);
	return !found.rival && intact >= 2;
}

// True where the bytes of a size, from the lowest to the highest that is wrong, repeat the byte
// before them. malloc has put the flags right.
static bool repeats_byte_before(const struct hc_glibc *glibc, uint64_t chunk, uint64_t size_word,
				uint64_t true_size)
{
	uint32_t before = hc_mem_peek32(glibc->mem, chunk + glibc->word - 4);
	uint64_t pattern = (before & 0xff) * 0x0101010101010101ULL;
	uint64_t written = UINT64_MAX >> (__builtin_clzll((size_word ^ true_size) | 1) & ~7);

	return before && before == (uint32_t)pattern &&
	       !hc_chunk_size((size_word ^ pattern) & written);
}

// malloc goes on cutting chunks off a top whose size is wrong, and the error moves along. Adding
// them back gives the size that top had at each earlier place.
void hc_break_blame_top(const struct hc_chain *chain, uint64_t from, uint64_t before,
			hc_faults *faults)
{
	const struct hc_glibc *glibc = chain->glibc;
	uint64_t top = chain->top, size_word = hc_chunk_size_word(glibc, top), suspect = 0;
	uint64_t field = top + glibc->word;
	bool may_have_moved =
		(size_word & FLAG_BITS) == PREV_INUSE && !hc_break_continuity(glibc, top);
	unsigned suspects = 0;

	for (uint64_t chunk = from, next; may_have_moved && chunk < before; chunk = next) {
		next = chunk +
		       HC_MAX(hc_chunk_size(hc_chunk_size_word(glibc, chunk)), glibc->smallest);
		if (repeats_byte_before(glibc, next, size_word + (top - next), chain->end - next)) {
			suspect = hc_chunk_user(glibc, chunk);
			suspects++;
		}
	}
	if (!suspects)
		hc_break_blame(chain, (struct hc_break){top, before, chain->end, 0}, faults);
	else
		hc_fault_add(
			faults, HC_DAMAGE_OVERFLOW, (struct hc_range){field, field + glibc->word},
			suspects == 1 ? suspect : 0,
			"a write past the end of the allocation at 0x%" PRIx64
			"%s changed the size of the top chunk. malloc has cut more chunks off it "
			"since, and it now reads 0x%" PRIx64,
			suspect, suspects == 1 ? "" : ", or of an earlier one,", size_word);
}
