// What decides whether a call on one of a process's descriptors blocks, and for how long.
#pragma once

#include <heapcore/util/alloc.h>

#include <sys/types.h>

enum hc_descriptor_kind {
	HC_DESCRIPTOR_OTHER,
	HC_DESCRIPTOR_PIPE, // or a terminal
	HC_DESCRIPTOR_SOCKET,
	HC_DESCRIPTOR_GENERATOR // such as /dev/urandom, which stops early for a signal
};

struct hc_descriptor {
	enum hc_descriptor_kind kind;
	bool blocks;

	// A socket's. The first is false where the others could not be read.
	bool has_options;
	bool is_stream, is_local;
	double receive_timeout, send_timeout; // in seconds; 0 where there is none
};

struct hc_descriptor hc_descriptor_of(pid_t tid, int fd);
