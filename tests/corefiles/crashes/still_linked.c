// Frees one member of a structure without unlinking it, and waits. The argument picks the
// structure.
#include "crashes.h"

struct link {
	struct link *next, *previous;
};

struct timer {
	long id;
	char name[24];
	struct link link;
};

struct job {
	struct job *next, *previous;
	long id;
};

struct owner {
	long id;
	struct timer *timer;
};

static struct link timers = {&timers, &timers};
static struct job *volatile jobs;
static struct owner *volatile owner;

APART static void *plant(const char *shape)
{
	void *victim = NULL;

	for (long i = 0; i < 20; i++) {
		struct timer *timer = make("timer", sizeof(*timer));
		timer->link = (struct link){&timers, timers.previous};
		timers.previous = timers.previous->next = &timer->link;
		struct job *job = make("job", sizeof(*job));
		job->next = jobs;
		if (jobs)
			jobs->previous = job;
		jobs = job;
		if (i == 10)
			victim = !strcmp(shape, "intrusive") ? (void *)timer : job;
	}
	if (!strcmp(shape, "field")) {
		owner = make("owner", sizeof(*owner));
		victim = owner->timer = make("timer", sizeof(struct timer));
	}
	return victim;
}

static void wait_after(const char *shape)
{
	void *victim = plant(shape);

	alarm(0);
	announce("victim", victim);
	free(victim);
	if (write(STDOUT_FILENO, "ready\n", 6) == 6)
		pause();
}

static void intrusive(void)
{
	wait_after("intrusive");
}

static void links_first(void)
{
	wait_after("links_first");
}

static void field(void)
{
	wait_after("field");
}

int main(int count, char **arguments)
{
	static const struct crash_case cases[] = {CASE(intrusive), CASE(links_first), CASE(field)};

	return run_case(cases, sizeof(cases) / sizeof(*cases), count > 1 ? arguments[1] : NULL);
}
