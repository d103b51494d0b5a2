#include "containers/word_classes.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

void hc_classify_words_portably(const struct hc_heap *heap, const uint8_t *bytes, uint64_t address,
				unsigned count, uint64_t *classes)
{
	uint64_t low = heap->bounds.start, extent = hc_range_size(heap->bounds);
	uint64_t pointer = 0, number = 0, nonzero = 0, odd = 0, self = 0;
	unsigned word = heap->mem->word;

	for (unsigned i = count; i--;) {
		uint64_t value = hc_load(bytes + i * word, word);
		pointer = 2 * pointer + ((value & heap->mem->address_mask) - low <= extent);
		number = 2 * number + (value < HC_LARGEST_NUMBER);
		nonzero = 2 * nonzero + (value != 0);
		odd = 2 * odd + !!(value & word);
		self = 2 * self + (value == address + (i + 2) * word);
	}
	classes[HC_WORD_POINTER] = pointer;
	classes[HC_WORD_NUMBER] = number;
	classes[HC_WORD_NONZERO] = nonzero;
	classes[HC_WORD_ODD] = odd;
	classes[HC_WORD_SELF] = self;
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

AVX2 static inline uint64_t signs(__m256i words)
{
	return _mm256_movemask_pd(_mm256_castsi256_pd(words));
}

AVX2 static void classify_with_avx2(const struct hc_heap *heap, const uint8_t *bytes,
				    uint64_t address, unsigned count, uint64_t *classes)
{
	if (count < 64)
		return hc_classify_words_portably(heap, bytes, address, count, classes);
	// There is only a signed comparison, so both of its sides have their top bit flipped.
	const uint64_t top = 1ULL << 63;
	const __m256i mask = _mm256_set1_epi64x(heap->mem->address_mask),
		      low = _mm256_set1_epi64x(heap->bounds.start ^ top),
		      extent = _mm256_set1_epi64x(hc_range_size(heap->bounds) ^ top),
		      zero = _mm256_setzero_si256();
	__m256i own =
		_mm256_add_epi64(_mm256_set1_epi64x(address), _mm256_setr_epi64x(16, 24, 32, 40));
	uint64_t outside = 0, number = 0, zeros = 0, odd = 0, self = 0;

#pragma GCC unroll 16
	for (unsigned i = 0; i < 64; i += 4) {
		__m256i words = _mm256_loadu_si256((const __m256i *)(bytes + 8 * i));
		outside |= signs(_mm256_cmpgt_epi64(
				   _mm256_sub_epi64(_mm256_and_si256(words, mask), low), extent))
			   << i;
		number |=
			signs(_mm256_cmpeq_epi64(
				_mm256_srli_epi64(words, __builtin_ctzll(HC_LARGEST_NUMBER)), zero))
			<< i;
		zeros |= signs(_mm256_cmpeq_epi64(words, zero)) << i;
		odd |= signs(_mm256_slli_epi64(words, 60)) << i;
		self |= signs(_mm256_cmpeq_epi64(words, own)) << i;
		own = _mm256_add_epi64(own, _mm256_set1_epi64x(32));
	}
	classes[HC_WORD_POINTER] = ~outside;
	classes[HC_WORD_NUMBER] = number;
	classes[HC_WORD_NONZERO] = ~zeros;
	classes[HC_WORD_ODD] = odd;
	classes[HC_WORD_SELF] = self;
}
#endif

hc_word_classifier *hc_word_classifier_for(unsigned word)
{
#ifdef __x86_64__
	if (word == 8 && __builtin_cpu_supports("avx2"))
		return classify_with_avx2;
#endif
	(void)word;
	return hc_classify_words_portably;
}
