#include <heapcore/graph/filter.h>

#include <heapcore/core/mem.h>

// Without a branch, since pointers and other words alternate unpredictably.
static inline size_t filter_words(const uint8_t *bytes, size_t count,
				  const struct hc_window *window, uint64_t *out, unsigned word)
{
	struct hc_window own = *window;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t value = hc_load(bytes + i * word, word) & own.mask;
		out[kept] = value;
		kept += value - own.start < own.size;
	}
	return kept;
}

static size_t portable64(const uint8_t *bytes, size_t count, const struct hc_window *window,
			 uint64_t *out)
{
	return filter_words(bytes, count, window, out, 8);
}

static size_t portable32(const uint8_t *bytes, size_t count, const struct hc_window *window,
			 uint64_t *out)
{
	return filter_words(bytes, count, window, out, 4);
}

static size_t portable_skip(const uint8_t *bytes, size_t count, const struct hc_window *window)
{
	for (size_t line = 0; line < count; line++, bytes += HC_LINE) {
		bool found = false;
		for (size_t at = 0; at < HC_LINE; at += 8)
			found |= (hc_load(bytes + at, 8) & window->mask) - window->start <
				 window->size;
		if (found)
			return line;
	}
	return count;
}

static size_t portable_disguised(const uint8_t *bytes, size_t count, const struct hc_window *window)
{
	for (size_t line = 0; line < count; line++) {
		bool found = false;
		for (size_t at = 0; at < HC_LINE; at++) {
			uint64_t value = hc_load(bytes + line * HC_LINE + at, 8);
			found |= at % 8 ? value - window->start < window->size
					: value > window->mask &&
						  (value & window->mask) - window->start <
							  window->size;
		}
		if (found)
			return line;
	}
	return count;
}

static const struct hc_filter portable = {"portable", portable64, portable32, portable_skip,
					  portable_disguised};

#ifdef __x86_64__
#include <immintrin.h>

enum {
	READ_AHEAD = 2048
};

#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512f")))

// AVX2 compares only signed numbers, so both sides are shifted by half the range.
AVX2 static inline __m256i avx2_inside(__m256i values, const struct hc_window *window)
{
	return _mm256_cmpgt_epi64(
		_mm256_set1_epi64x((long long)(window->size ^ 1ULL << 63)),
		_mm256_sub_epi64(values,
				 _mm256_set1_epi64x((long long)(window->start ^ 1ULL << 63))));
}

AVX2 static size_t avx2_words(const uint8_t *bytes, size_t count, const struct hc_window *window,
			      uint64_t *out)
{
	// For each choice of four lanes, the order of 32-bit halves that packs them at the front.
	static const uint64_t packings[16] = {
		0,	    0x0100,	    0x0302,	    0x03020100,
		0x0504,	    0x05040100,	    0x05040302,	    0x050403020100,
		0x0706,	    0x07060100,	    0x07060302,	    0x070603020100,
		0x07060504, 0x070605040100, 0x070605040302, 0x0706050403020100};
	struct hc_window own = *window;
	size_t kept = 0, i = 0;

	// Large blocks seldom hold pointers, so pass over two lines at a time until one does.
	for (; i + 16 <= count; i += 16) {
		__m256i found = _mm256_setzero_si256();
		__builtin_prefetch(bytes + 8 * i + READ_AHEAD);
		__builtin_prefetch(bytes + 8 * i + READ_AHEAD + HC_LINE);
#pragma GCC unroll 4
		for (size_t at = i; at < i + 16; at += 4)
			found = _mm256_or_si256(
				found, avx2_inside(_mm256_and_si256(
							   _mm256_loadu_si256(
								   (const void *)(bytes + 8 * at)),
							   _mm256_set1_epi64x((long long)own.mask)),
						   &own));
		if (!_mm256_testz_si256(found, found))
			break;
	}
	for (; i + 4 <= count; i += 4) {
		__m256i values = _mm256_and_si256(_mm256_loadu_si256((const void *)(bytes + 8 * i)),
						  _mm256_set1_epi64x((long long)own.mask));
		unsigned lanes = _mm256_movemask_pd(_mm256_castsi256_pd(avx2_inside(values, &own)));
		__m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)packings[lanes]));
		_mm256_storeu_si256((void *)(out + kept),
				    _mm256_permutevar8x32_epi32(values, order));
		kept += __builtin_popcount(lanes);
	}
	return kept + filter_words(bytes + 8 * i, count - i, window, out + kept, 8);
}

AVX2 static size_t avx2_skip(const uint8_t *bytes, size_t count, const struct hc_window *window)
{
	struct hc_window own = *window;
	__m256i mask = _mm256_set1_epi64x((long long)own.mask);

	for (size_t line = 0; line < count; line++, bytes += HC_LINE) {
		__m256i low = _mm256_and_si256(_mm256_loadu_si256((const void *)bytes), mask),
			high = _mm256_and_si256(
				_mm256_loadu_si256((const void *)(bytes + HC_LINE / 2)), mask);
		__m256i found = _mm256_or_si256(avx2_inside(low, &own), avx2_inside(high, &own));
		__builtin_prefetch(bytes + READ_AHEAD);
		if (!_mm256_testz_si256(found, found))
			return line;
	}
	return count;
}

AVX2 static size_t avx2_disguised(const uint8_t *bytes, size_t count,
				  const struct hc_window *window)
{
	struct hc_window own = *window;

	for (size_t half = 0; half < 2 * count; half++, bytes += HC_LINE / 2) {
		__builtin_prefetch(bytes + READ_AHEAD);
		__m256i values = _mm256_loadu_si256((const void *)bytes);
		__m256i masked = _mm256_and_si256(values, _mm256_set1_epi64x((long long)own.mask));
		__m256i found = _mm256_andnot_si256(_mm256_cmpeq_epi64(values, masked),
						    avx2_inside(masked, &own));
#pragma GCC unroll 7
		for (size_t at = 1; at < 8; at++)
			found = _mm256_or_si256(
				found,
				avx2_inside(_mm256_loadu_si256((const void *)(bytes + at)), &own));
		if (!_mm256_testz_si256(found, found))
			return half / 2;
	}
	return count;
}

AVX512 static inline __mmask8 avx512_inside(__mmask8 lanes, __m512i values,
					    const struct hc_window *window)
{
	return _mm512_mask_cmplt_epu64_mask(
		lanes, _mm512_sub_epi64(values, _mm512_set1_epi64((long long)window->start)),
		_mm512_set1_epi64((long long)window->size));
}

AVX512 static size_t avx512_words(const uint8_t *bytes, size_t count,
				  const struct hc_window *window, uint64_t *out)
{
	struct hc_window own = *window;
	size_t kept = 0, i = 0;

	// Large blocks seldom hold pointers, so pass over four lines at a time until one does.
	for (; i + 32 <= count; i += 32) {
		__m512i least = _mm512_set1_epi64(-1);
#pragma GCC unroll 4
		for (size_t line = 0; line < 4; line++) {
			__m512i values = _mm512_loadu_si512(bytes + 8 * i + line * HC_LINE);
			__builtin_prefetch(bytes + 8 * i + line * HC_LINE + READ_AHEAD);
			least = _mm512_min_epu64(
				least,
				_mm512_sub_epi64(
					_mm512_and_si512(values,
							 _mm512_set1_epi64((long long)own.mask)),
					_mm512_set1_epi64((long long)own.start)));
		}
		if (_mm512_cmplt_epu64_mask(least, _mm512_set1_epi64((long long)own.size)))
			break;
	}
	for (; i < count; i += 8) {
		__mmask8 lanes = (1U << HC_MIN(count - i, 8)) - 1;
		__m512i values = _mm512_and_si512(_mm512_maskz_loadu_epi64(lanes, bytes + 8 * i),
						  _mm512_set1_epi64((long long)own.mask));
		lanes = avx512_inside(lanes, values, &own);
		_mm512_storeu_si512(out + kept, _mm512_maskz_compress_epi64(lanes, values));
		kept += __builtin_popcount(lanes);
	}
	return kept;
}

AVX512 static size_t avx512_disguised(const uint8_t *bytes, size_t count,
				      const struct hc_window *window)
{
	struct hc_window own = *window;

	for (size_t line = 0; line < count; line++, bytes += HC_LINE) {
		__builtin_prefetch(bytes + READ_AHEAD);
		__m512i values = _mm512_loadu_si512(bytes),
			start = _mm512_set1_epi64((long long)own.start);
		__m512i masked = _mm512_and_si512(values, _mm512_set1_epi64((long long)own.mask));
		__m512i least = _mm512_mask_sub_epi64(_mm512_set1_epi64(-1),
						      _mm512_cmpneq_epu64_mask(values, masked),
						      masked, start);
#pragma GCC unroll 7
		for (size_t at = 1; at < 8; at++)
			least = _mm512_min_epu64(
				least, _mm512_sub_epi64(_mm512_loadu_si512(bytes + at), start));
		if (_mm512_cmplt_epu64_mask(least, _mm512_set1_epi64((long long)own.size)))
			return line;
	}
	return count;
}

static const struct hc_filter avx2 = {"AVX2", avx2_words, portable32, avx2_skip, avx2_disguised};
static const struct hc_filter avx512 = {"AVX-512", avx512_words, portable32, avx2_skip,
					avx512_disguised};
#endif

const struct hc_filter *hc_filter_at(size_t index)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx512f") && !index--)
		return &avx512;
	if (__builtin_cpu_supports("avx2") && !index--)
		return &avx2;
#endif
	return index ? NULL : &portable;
}
