// Sorts words into the classes that probes ask for, many at a time.
#pragma once

#include <heapcore/heap/heap.h>

#define HC_LARGEST_NUMBER (1ULL << 40) // that a length or a count may be

enum hc_word_class {
	HC_WORD_POINTER, // into the heap's bounds, or to their end
	HC_WORD_NUMBER,	 // below HC_LARGEST_NUMBER
	HC_WORD_NONZERO,
	HC_WORD_ODD,	  // as a count of words, it is odd
	HC_WORD_SELF,	  // by its low half, it points two words past itself
	HC_WORD_RISING,	  // it is at most the next word; for the last one that means nothing
	HC_WORD_FLOAT,	  // its low half, as a float, is from 2^-7 up to 2^25
	HC_WORD_LOW_ZERO, // its low half is zero
	// These two say where a word lies, and are left to the caller.
	HC_WORD_FIRST, // of a block
	HC_WORD_LATER, // any other
	HC_WORD_CLASSES
};

// Sets, for each class, a bit for each of the first 64 of `count` words. The first lies at
// `address`.
typedef void hc_word_classifier(const struct hc_heap *heap, const uint8_t *bytes, uint64_t address,
				uint64_t count, uint64_t *classes);

hc_word_classifier hc_classify_words_portably;
// The quickest for this processor and size of word.
hc_word_classifier *hc_word_classifier_for(unsigned word);
