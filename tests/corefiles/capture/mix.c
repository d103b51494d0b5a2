// mix SEED ROUNDS: in each round, makes some mappings of mapping_kinds.h and has threads block in
// some calls of blocking_calls.h, all chosen by the seed. It prints "ready", waits for a line of
// input, releases the calls and prints their results. At the end it prints "ready" once more.
#include "blocking_calls.h"
#include "mapping_kinds.h"

enum {
	CALLS_IN_ROUND = 6,
	MAPPINGS_IN_ROUND = 3
};

static struct caller {
	const struct blocking_call *call;
	struct exchange exchange;
	long result;
} callers[CALLS_IN_ROUND];

static void *make_call(void *argument)
{
	struct caller *caller = argument;

	caller->result = caller->call->call(&caller->exchange);
	return NULL;
}

static void await_line(void)
{
	puts("ready");
	while (getchar() > '\n')
		continue;
}

static void play_round(unsigned *seed)
{
	for (int i = 0; i < MAPPINGS_IN_ROUND; i++) {
		const struct mapping_kind *kind = &mapping_kinds[rand_r(seed) % MAPPING_KINDS];
		size_t size = (size_t)(1 + rand_r(seed) % 32) << 20;
		map_with_roots(kind, size);
		printf("mapped %s %zu\n", kind->name, size);
	}
	for (struct caller *caller = callers; caller < callers + CALLS_IN_ROUND; caller++) {
		caller->call = &blocking_calls[rand_r(seed) % (BLOCKING_CALLS - 1)];
		caller->exchange = open_exchange(caller->call);
		pthread_create(&caller->exchange.caller, NULL, make_call, caller);
	}
	await_line();
	for (struct caller *caller = callers; caller < callers + CALLS_IN_ROUND; caller++) {
		caller->call->release(&caller->exchange);
		pthread_join(caller->exchange.caller, NULL);
		printf("%s: %ld of %ld\n", caller->call->name, caller->result,
		       caller->call->expected);
		close(caller->exchange.ours);
		close(caller->exchange.peers);
		free(caller->exchange.bytes);
	}
}

int main(int count, char **arguments)
{
	unsigned seed = count > 2 ? atoi(arguments[1]) : 0;
	sigset_t awaited;

	setvbuf(stdout, NULL, _IOLBF, 0);
	sigemptyset(&awaited);
	sigaddset(&awaited, SIGUSR2);
	sigprocmask(SIG_BLOCK, &awaited, NULL);
	for (int round = 0; count > 2 && round < atoi(arguments[2]); round++)
		play_round(&seed);
	await_line();
	return 0;
}
