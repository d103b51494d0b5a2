#include "capture/transfer.h"

#include <heapcore/core/mem.h>

#include <limits.h>
#include <sys/uio.h>

enum {
	LARGEST_TRANSFER = 0x7ffff000 // the kernel cuts every call to this
};

static bool read_memory(pid_t tid, uint64_t address, void *out, size_t size)
{
	struct iovec theirs = {(void *)(uintptr_t)address, size};

	return process_vm_readv(tid, &(struct iovec){out, size}, 1, &theirs, 1, 0) == (ssize_t)size;
}

// Each step starts as a copy of the call.
static uint64_t *add_step(struct hc_continuation *continuation, size_t index)
{
	struct hc_step *step = &continuation->steps[index];

	step->number = continuation->original.number;
	memcpy(step->arguments, continuation->original.arguments, sizeof(step->arguments));
	return step->arguments;
}

// `buffer` is the index of the argument that points at the bytes, or -1 where the kernel keeps
// the position.
static enum hc_rest plan_plain(struct hc_continuation *continuation, int buffer, int length)
{
	uint64_t asked = HC_MIN(continuation->original.arguments[length], LARGEST_TRANSFER);

	if (continuation->total >= asked)
		return HC_REST_NONE;
	uint64_t *arguments = add_step(continuation, 0);
	arguments[length] = asked - continuation->total;
	if (buffer >= 0)
		arguments[buffer] += continuation->total;
	if (continuation->original.number == HC_SYS_RECVFROM)
		arguments[4] = arguments[5] = 0; // the sender has been reported
	return HC_REST_PLANNED;
}

static void add_vector_step(struct hc_continuation *continuation, size_t index, uint64_t vector,
			    uint64_t count)
{
	int64_t number = continuation->original.number;
	uint64_t *arguments = add_step(continuation, index);

	if (number == HC_SYS_SENDMSG || number == HC_SYS_RECVMSG) {
		// The address and any control data went with the first bytes.
		continuation->messages[index] = (struct msghdr){
			.msg_iov = (struct iovec *)(uintptr_t)vector, .msg_iovlen = count};
		arguments[1] = hc_continuation_address(&continuation->original) +
			       offsetof(struct hc_continuation, messages) +
			       index * sizeof(struct msghdr);
	} else {
		arguments[1] = vector;
		arguments[2] = count;
	}
}

// The program's vector is not changed, and a copy could be too large for its stack. So one step
// finishes the element that was begun, and another takes those that follow where they are.
static enum hc_rest plan_vector(pid_t tid, struct hc_continuation *continuation, uint64_t vector,
				uint64_t count)
{
	unsigned word = continuation->original.is_32_bit ? 4 : 8;
	uint8_t elements[IOV_MAX * sizeof(struct iovec)];
	uint64_t skipped = continuation->total;

	if (count > IOV_MAX || !read_memory(tid, vector, elements, count * 2 * word))
		return HC_REST_IMPOSSIBLE;
	while (count && !hc_load(elements + (2 * count - 1) * word, word))
		count--; // a step with nothing to move would still wait for the descriptor
	for (size_t i = 0; i < count && continuation->total < LARGEST_TRANSFER; i++) {
		uint64_t base = hc_load(elements + 2 * i * word, word);
		uint64_t length = hc_load(elements + (2 * i + 1) * word, word);
		if (skipped >= length) {
			skipped -= length;
			continue;
		}
		continuation->part =
			(struct iovec){(void *)(uintptr_t)(base + skipped), length - skipped};
		add_vector_step(continuation, 0,
				hc_continuation_address(&continuation->original) +
					offsetof(struct hc_continuation, part),
				1);
		if (i + 1 < count) {
			continuation->steps[0].whole = length - skipped;
			add_vector_step(continuation, 1, vector + (i + 1) * 2 * word,
					count - i - 1);
		}
		return HC_REST_PLANNED;
	}
	return HC_REST_NONE;
}

static enum hc_rest plan_message(pid_t tid, struct hc_continuation *continuation)
{
	enum { // the words of a struct msghdr
		VECTOR = 2,
		COUNT,
		CONTROL,
		WORDS
	};
	const struct hc_syscall *call = &continuation->original;
	unsigned word = call->is_32_bit ? 4 : 8;
	uint8_t message[WORDS * 8];

	if (!read_memory(tid, call->arguments[1], message, WORDS * word))
		return HC_REST_IMPOSSIBLE;
	enum hc_rest rest = plan_vector(tid, continuation, hc_load(message + VECTOR * word, word),
					hc_load(message + COUNT * word, word));
	// The kernel has overwritten the size of the buffer for control data, so descriptors that
	// came with the rest would be lost.
	bool takes_control =
		call->number == HC_SYS_RECVMSG && hc_load(message + CONTROL * word, word);
	return rest == HC_REST_PLANNED && takes_control ? HC_REST_IMPOSSIBLE : rest;
}

enum hc_rest hc_transfer_plan_rest(pid_t tid, struct hc_continuation *continuation)
{
	const struct hc_syscall *call = &continuation->original;

	continuation->total = call->result;
	switch (call->number) {
	case HC_SYS_READ:
	case HC_SYS_WRITE:
	case HC_SYS_SENDTO:
	case HC_SYS_RECVFROM:
		return plan_plain(continuation, 1, 2);
	case HC_SYS_GETRANDOM:
		return plan_plain(continuation, 0, 1);
	case HC_SYS_SENDFILE:
		return plan_plain(continuation, -1, 3);
	case HC_SYS_READV:
	case HC_SYS_WRITEV:
		return plan_vector(tid, continuation, call->arguments[1], call->arguments[2]);
	case HC_SYS_SENDMSG:
	case HC_SYS_RECVMSG:
		return plan_message(tid, continuation);
	case HC_SYS_SENDMMSG:
	case HC_SYS_RECVMMSG: // these count messages, of which the last may be a part
		return continuation->total < (uint32_t)call->arguments[2] ? HC_REST_IMPOSSIBLE
									  : HC_REST_NONE;
	default:
		return HC_REST_NONE;
	}
}
