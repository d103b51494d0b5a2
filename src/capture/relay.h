// Makes heapcore a stand-in for the program that it runs: a signal to heapcore reaches the program
// once, and a shell sees the job stop and continue with it.
#pragma once

#include <heapcore/util/alloc.h>

#include <signal.h>

void hc_relay_begin(pid_t pid);
// Puts the earlier handlers back.
void hc_relay_end(void);

// For the tracer, as a thread of the program is about to take a signal. False where it is to be
// dropped, since the program has just had it.
bool hc_relay_admit(pid_t tid, siginfo_t *signal);
// The program stopped for this signal, or with 0 went on.
void hc_relay_program_stopped(int number);
