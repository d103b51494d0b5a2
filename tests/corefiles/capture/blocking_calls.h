// Calls that block until a peer acts. Each checks its own result, and every byte that it moves.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

enum {
	LARGE = 1 << 20, // more than any buffer here holds
	FIRST_PART = 100,
	LONG_SECONDS = 600,
	SHORT_MILLISECONDS = 300
};

struct exchange {
	int ours, peers;
	unsigned char *bytes; // LARGE of them
	pthread_t caller;
	size_t moved; // by the peer, intact
};

static unsigned char byte_at(size_t index)
{
	return (unsigned char)(index % 251);
}

static void fill(unsigned char *bytes)
{
	for (size_t i = 0; i < LARGE; i++)
		bytes[i] = byte_at(i);
}

static void set_timeout(int socket, int option, long milliseconds)
{
	struct timeval timeout = {milliseconds / 1000, milliseconds % 1000 * 1000};

	setsockopt(socket, SOL_SOCKET, option, &timeout, sizeof(timeout));
}

static void open_pipe(struct exchange *exchange)
{
	int ends[2];

	if (pipe(ends))
		abort();
	exchange->ours = ends[1];
	exchange->peers = ends[0];
}

static void open_sockets(struct exchange *exchange)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		abort();
	exchange->ours = ends[0];
	exchange->peers = ends[1];
}

static void open_tcp(struct exchange *exchange)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int listener = socket(AF_INET, SOCK_STREAM, 0), buffer = 64 << 10;
	socklen_t size = sizeof(address);

	exchange->ours = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &buffer, sizeof(buffer));
	setsockopt(exchange->ours, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer));
	if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (struct sockaddr *)&address, &size) ||
	    connect(exchange->ours, (struct sockaddr *)&address, size))
		abort();
	exchange->peers = accept(listener, NULL, NULL);
	close(listener);
}

static void open_terminal(struct exchange *exchange)
{
	struct termios settings;

	exchange->peers = posix_openpt(O_RDWR | O_NOCTTY);
	unlockpt(exchange->peers);
	exchange->ours = open(ptsname(exchange->peers), O_RDWR | O_NOCTTY);
	tcgetattr(exchange->ours, &settings);
	cfmakeraw(&settings);
	tcsetattr(exchange->ours, TCSANOW, &settings);
}

// Uneven parts, with empty ones in the middle and at the end.
static struct msghdr split(struct exchange *exchange, struct iovec parts[5])
{
	const size_t sizes[] = {7, LARGE / 2, 0, LARGE / 2 - 7, 0};

	for (size_t i = 0, at = 0; i < 5; at += sizes[i++])
		parts[i] = (struct iovec){exchange->bytes + at, sizes[i]};
	return (struct msghdr){.msg_iov = parts, .msg_iovlen = 5};
}

static long call_write(struct exchange *exchange)
{
	return write(exchange->ours, exchange->bytes, LARGE);
}

static long call_writev(struct exchange *exchange)
{
	struct iovec parts[5];

	split(exchange, parts);
	return writev(exchange->ours, parts, 5);
}

static long call_send(struct exchange *exchange)
{
	return send(exchange->ours, exchange->bytes, LARGE, MSG_NOSIGNAL);
}

static long call_send_with_timeout(struct exchange *exchange)
{
	set_timeout(exchange->ours, SO_SNDTIMEO, LONG_SECONDS * 1000L);
	return call_send(exchange);
}

static long call_sendmsg(struct exchange *exchange)
{
	struct iovec parts[5];
	struct msghdr message = split(exchange, parts);

	return sendmsg(exchange->ours, &message, 0);
}

static long call_sendfile(struct exchange *exchange)
{
	int file = memfd_create("source", 0);
	off_t offset = 0;

	if (write(file, exchange->bytes, LARGE) != LARGE)
		abort();
	long result = sendfile(exchange->ours, file, &offset, LARGE);
	close(file);
	return result;
}

// Inline code may rely on a system call to leave its arguments' registers as they were.
static long call_inline_write(struct exchange *exchange)
{
#if defined(__x86_64__)
	long result = SYS_write, fd = exchange->ours, size = LARGE;
	unsigned char *bytes = exchange->bytes;

	__asm__ volatile("syscall"
			 : "+a"(result), "+D"(fd), "+S"(bytes), "+d"(size)
			 :
			 : "rcx", "r11", "memory");
	return fd == exchange->ours && bytes == exchange->bytes && size == LARGE ? result : 0;
#else
	return call_write(exchange);
#endif
}

static void begin_receiving(struct exchange *exchange)
{
	if (write(exchange->peers, exchange->bytes, FIRST_PART) != FIRST_PART)
		abort();
	memset(exchange->bytes, 0, LARGE);
}

static long check_received(const struct exchange *exchange, long count)
{
	for (long i = 0; i < count; i++)
		if (exchange->bytes[i] != byte_at(i))
			return 0;
	return count;
}

static long call_recv_all(struct exchange *exchange)
{
	begin_receiving(exchange);
	return check_received(exchange, recv(exchange->ours, exchange->bytes, LARGE, MSG_WAITALL));
}

static long receive_message(struct exchange *exchange, void *control, size_t control_size)
{
	struct iovec parts[5];
	struct msghdr message = split(exchange, parts);

	message.msg_control = control;
	message.msg_controllen = control_size;
	begin_receiving(exchange);
	return check_received(exchange, recvmsg(exchange->ours, &message, MSG_WAITALL));
}

static long call_recvmsg_all(struct exchange *exchange)
{
	return receive_message(exchange, NULL, 0);
}

static long call_recvmsg_with_control(struct exchange *exchange)
{
	struct cmsghdr control[4];

	return receive_message(exchange, control, sizeof(control));
}

static long call_read(struct exchange *exchange)
{
	return read(exchange->ours, exchange->bytes, LARGE);
}

static long call_read_with_timeout(struct exchange *exchange)
{
	set_timeout(exchange->ours, SO_RCVTIMEO, LONG_SECONDS * 1000L);
	return call_read(exchange);
}

static long call_poll(struct exchange *exchange)
{
	return poll(&(struct pollfd){.fd = exchange->ours, .events = POLLIN}, 1,
		    LONG_SECONDS * 1000);
}

static long wait_with_epoll(struct exchange *exchange, int milliseconds)
{
	struct epoll_event event = {.events = EPOLLIN};
	int poller = epoll_create1(0);

	epoll_ctl(poller, EPOLL_CTL_ADD, exchange->ours, &event);
	long result = epoll_wait(poller, &event, 1, milliseconds);
	close(poller);
	return result;
}

static long call_epoll(struct exchange *exchange)
{
	return wait_with_epoll(exchange, LONG_SECONDS * 1000);
}

static long call_epoll_forever(struct exchange *exchange)
{
	return wait_with_epoll(exchange, -1);
}

static long wait_for_signal(struct timespec timeout)
{
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR2);
	pthread_sigmask(SIG_BLOCK, &wanted, NULL);
	return sigtimedwait(&wanted, NULL, &timeout);
}

static long call_sigtimedwait(struct exchange *exchange)
{
	(void)exchange;
	return wait_for_signal((struct timespec){.tv_sec = LONG_SECONDS});
}

static double milliseconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// 1 for a wait that timed out, and not early. A socket's timeout is counted in ticks of the clock.
static long check_expired(bool has_timed_out, double start)
{
	return has_timed_out && milliseconds_now() - start > SHORT_MILLISECONDS - 20;
}

static long expire_epoll(struct exchange *exchange)
{
	double start = milliseconds_now();

	return check_expired(!wait_with_epoll(exchange, SHORT_MILLISECONDS), start);
}

static long expire_read(struct exchange *exchange)
{
	double start = milliseconds_now();

	set_timeout(exchange->ours, SO_RCVTIMEO, SHORT_MILLISECONDS);
	return check_expired(call_read(exchange) < 0 && errno == EAGAIN, start);
}

static long expire_sigtimedwait(struct exchange *exchange)
{
	struct timespec timeout = {.tv_nsec = SHORT_MILLISECONDS * 1000000L};
	double start = milliseconds_now();

	(void)exchange;
	return check_expired(wait_for_signal(timeout) < 0 && errno == EAGAIN, start);
}

// Reads up to `most` more bytes, and counts them for as long as they are the right ones.
static void drain_some(struct exchange *exchange, size_t most)
{
	unsigned char bytes[4096];

	for (ssize_t got; most && (got = read(exchange->peers, bytes,
					      most < sizeof(bytes) ? most : sizeof(bytes))) > 0;
	     most -= got)
		for (ssize_t i = 0; i < got; i++)
			if (bytes[i] != byte_at(exchange->moved++))
				abort();
}

static void drain(struct exchange *exchange)
{
	drain_some(exchange, LARGE - exchange->moved);
}

static void send_rest(struct exchange *exchange)
{
	unsigned char bytes[4096];

	for (size_t at = FIRST_PART; at < LARGE;) {
		size_t size = LARGE - at < sizeof(bytes) ? LARGE - at : sizeof(bytes);
		for (size_t i = 0; i < size; i++)
			bytes[i] = byte_at(at + i);
		ssize_t sent = send(exchange->peers, bytes, size, MSG_NOSIGNAL);
		if (sent <= 0)
			return;
		at += sent;
	}
}

static void send_byte(struct exchange *exchange)
{
	send(exchange->peers, "", 1, MSG_NOSIGNAL);
}

static void send_signal(struct exchange *exchange)
{
	pthread_kill(exchange->caller, SIGUSR2);
}

static void do_nothing(struct exchange *exchange)
{
	(void)exchange;
}

static const struct blocking_call {
	const char *name;
	void (*open)(struct exchange *exchange);
	long (*call)(struct exchange *exchange);
	void (*release)(struct exchange *exchange); // what the peer does to end the call
	long expected;
} blocking_calls[] = {
	{"pipe_write", open_pipe, call_write, drain, LARGE},
	{"inline_write", open_pipe, call_inline_write, drain, LARGE},
	{"terminal_write", open_terminal, call_write, drain, LARGE},
	{"writev", open_pipe, call_writev, drain, LARGE},
	{"send", open_sockets, call_send, drain, LARGE},
	{"tcp_send", open_tcp, call_send, drain, LARGE},
	{"send_timeout", open_tcp, call_send_with_timeout, drain, LARGE},
	{"sendmsg", open_sockets, call_sendmsg, drain, LARGE},
	{"sendfile", open_tcp, call_sendfile, drain, LARGE},
	{"recv_all", open_sockets, call_recv_all, send_rest, LARGE},
	{"recvmsg_all", open_tcp, call_recvmsg_all, send_rest, LARGE},
	{"read", open_sockets, call_read, send_byte, 1},
	{"read_timeout", open_sockets, call_read_with_timeout, send_byte, 1},
	{"poll", open_sockets, call_poll, send_byte, 1},
	{"epoll", open_sockets, call_epoll, send_byte, 1},
	{"epoll_forever", open_sockets, call_epoll_forever, send_byte, 1},
	{"sigtimedwait", open_sockets, call_sigtimedwait, send_signal, SIGUSR2},
	{"epoll_expires", open_sockets, expire_epoll, do_nothing, 1},
	{"read_expires", open_sockets, expire_read, do_nothing, 1},
	{"sigtimedwait_expires", open_sockets, expire_sigtimedwait, do_nothing, 1},
	// The only one that a capture cannot leave as it was.
	{"recvmsg_control", open_sockets, call_recvmsg_with_control, send_rest, LARGE},
};
enum {
	BLOCKING_CALLS = sizeof(blocking_calls) / sizeof(*blocking_calls)
};

static struct exchange open_exchange(const struct blocking_call *call)
{
	struct exchange exchange = {.bytes = malloc(LARGE)};

	fill(exchange.bytes);
	call->open(&exchange);
	return exchange;
}
