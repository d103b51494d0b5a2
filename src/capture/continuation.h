// Has a thread finish an interrupted system call by itself, whether or not heapcore lives on.
//
// The rest of a transfer, or of a timeout, takes a call with other arguments. Afterwards the counts
// must be added up and the registers put back. A tracer that did so would have to stay until the
// call ends, and its death would leave a wrong count. So a short routine does it in the thread:
//
//   stack:  ... caller | red zone | struct hc_continuation <- sp
//   vDSO:   ELF image | unused rest of the last page | the routine
//
// Writing the two changes nothing for the program. One change of registers then starts the routine.
#pragma once

#include "capture/areas.h"
#include "capture/syscall.h"

#include <poll.h>
#include <sys/socket.h>
#include <time.h>

struct hc_step {
	int64_t number;
	uint64_t arguments[6];
	uint64_t whole; // the result after which the next step follows; 0 in the last
};

// continuation_code.c has the offsets of these fields.
struct hc_continuation {
	struct hc_syscall original;
	uint64_t total; // transferred so far

	// Each step first waits for this descriptor, unless it is negative. That wait keeps the
	// timeout, and a signal handler ends it even with SA_RESTART, as it ends a partial
	// transfer.
	struct pollfd gate;
	int32_t gate_milliseconds;
	uint32_t gate_failures; // events that end the call with `total`
	int64_t timeout_result; // where nothing was transferred

	uint64_t step_at; // the offset of the current one in `steps`
	struct hc_step steps[2];

	double deadline; // on hc_clock(); 0 where there is none
	// What the steps' arguments may point at.
	struct timespec timeout;
	struct iovec part;
	struct msghdr messages[2];
};

// Where the continuation of this call will lie in the thread's memory.
uint64_t hc_continuation_address(const struct hc_syscall *original);
// The thread must be returning from `continuation->original`, and is left so on failure.
bool hc_continuation_start(pid_t tid, const hc_areas *areas,
			   const struct hc_continuation *continuation);

// False unless the thread made `call` in a continuation. `out->original.result` is then what the
// program would get if the continuation ended with this call.
bool hc_continuation_find(pid_t tid, const struct hc_syscall *call, struct hc_continuation *out);
// Makes a copy of the thread's general registers show the program's own call.
void hc_continuation_hide(pid_t tid, void *registers);
