#include "containers/word_classes.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
	SMALLEST_FLOAT = (127 - 7) << 23,
	FLOAT_RANGE_BITS = 23 + 5
};

void hc_classify_words_portably(const struct hc_heap *heap, const uint8_t *bytes, uint64_t address,
				uint64_t count, uint64_t *classes)
{
	uint64_t low = heap->bounds.start, extent = hc_range_size(heap->bounds);
	uint64_t pointer = 0, number = 0, nonzero = 0, odd = 0, self = 0, rising = 0, real = 0,
		 low_zero = 0;
	uint64_t next = 0;
	unsigned word = heap->mem->word;

	for (unsigned i = HC_MIN(count, 64); i--;) {
		uint64_t value = hc_load(bytes + i * word, word);
		pointer = 2 * pointer + ((value & heap->mem->address_mask) - low <= extent);
		number = 2 * number + (value < HC_LARGEST_NUMBER);
		nonzero = 2 * nonzero + (value != 0);
		odd = 2 * odd + !!(value & word);
		self = 2 * self + ((uint32_t)value == (uint32_t)(address + (i + 2) * word));
		rising = 2 * rising + ((int64_t)(next - value) >= 0);
		real = 2 * real + !(((uint32_t)value - SMALLEST_FLOAT) >> FLOAT_RANGE_BITS);
		low_zero = 2 * low_zero + !(uint32_t)value;
		next = value;
	}
	classes[HC_WORD_POINTER] = pointer;
	classes[HC_WORD_NUMBER] = number;
	classes[HC_WORD_NONZERO] = nonzero;
	classes[HC_WORD_RISING] = rising;
	classes[HC_WORD_FLOAT] = real;
	classes[HC_WORD_LOW_ZERO] = low_zero;
	classes[HC_WORD_ODD] = odd;
	classes[HC_WORD_SELF] = self;
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

// Of eight words: the first two and the third two, or the second two and the last two. Picking the
// same half of each word from both then gives the eight halves in their order.
AVX2 static inline __m256i load_pairs(const uint8_t *bytes)
{
	return _mm256_loadu2_m128i((const __m128i *)(bytes + 32), (const __m128i *)bytes);
}

#define HALVES(a, b, which)  \
	_mm256_castps_si256( \
		_mm256_shuffle_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b), which))
#define LOW_HALVES(a, b) HALVES(a, b, 0x88)
#define HIGH_HALVES(a, b) HALVES(a, b, 0xdd)

AVX2 static inline uint8_t signs(__m256i halves)
{
	return _mm256_movemask_ps(_mm256_castsi256_ps(halves));
}

AVX2 static inline uint8_t zeros(__m256i halves)
{
	return signs(_mm256_cmpeq_epi32(halves, _mm256_setzero_si256()));
}

AVX2 static void classify_with_avx2(const struct hc_heap *heap, const uint8_t *bytes,
				    uint64_t address, uint64_t count, uint64_t *classes)
{
	if (count <= 64)
		return hc_classify_words_portably(heap, bytes, address, count, classes);
	// There is only a signed comparison, so both of its sides have their top bit flipped.
	const uint64_t top = 1ULL << 63;
	const __m256i mask = _mm256_set1_epi64x(heap->mem->address_mask),
		      start = _mm256_set1_epi64x(heap->bounds.start ^ top),
		      extent = _mm256_set1_epi64x(hc_range_size(heap->bounds) ^ top);
	__m256i own = _mm256_add_epi32(_mm256_set1_epi32((int)address),
				       _mm256_setr_epi32(16, 24, 32, 40, 48, 56, 64, 72));
	uint8_t(*bits)[8] = (uint8_t(*)[8])classes;

#pragma GCC unroll 8
	for (unsigned i = 0; i < 8; i++, bytes += 64) {
		__m256i a = load_pairs(bytes), b = load_pairs(bytes + 16);
		__m256i low = LOW_HALVES(a, b), high = HIGH_HALVES(a, b);
		bits[HC_WORD_POINTER][i] = ~signs(HIGH_HALVES(
			_mm256_cmpgt_epi64(_mm256_sub_epi64(_mm256_and_si256(a, mask), start),
					   extent),
			_mm256_cmpgt_epi64(_mm256_sub_epi64(_mm256_and_si256(b, mask), start),
					   extent)));
		bits[HC_WORD_NUMBER][i] =
			zeros(_mm256_srli_epi32(high, __builtin_ctzll(HC_LARGEST_NUMBER) - 32));
		bits[HC_WORD_NONZERO][i] = ~zeros(_mm256_or_si256(low, high));
		bits[HC_WORD_ODD][i] = signs(_mm256_slli_epi32(low, 28));
		bits[HC_WORD_SELF][i] = signs(_mm256_cmpeq_epi32(low, own));
		bits[HC_WORD_RISING][i] =
			~signs(HIGH_HALVES(_mm256_sub_epi64(_mm256_alignr_epi8(b, a, 8), a),
					   _mm256_sub_epi64(load_pairs(bytes + 24), b)));
		bits[HC_WORD_FLOAT][i] = zeros(
			_mm256_srli_epi32(_mm256_sub_epi32(low, _mm256_set1_epi32(SMALLEST_FLOAT)),
					  FLOAT_RANGE_BITS));
		bits[HC_WORD_LOW_ZERO][i] = zeros(low);
		own = _mm256_add_epi32(own, _mm256_set1_epi32(64));
	}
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
