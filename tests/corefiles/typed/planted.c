// Plants blocks of known C types, and prints "ADDRESS ROLE NAME" for each. A role is "sure" where
// the name must be given, "may" where none is fine too, and "none" where no name may be given.
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NEW(role, type) ((type *)plant(role, #type, sizeof(type)))
#define OUT_OF_LINE __attribute__((noinline))

enum state {
	IDLE,
	ACTIVE,
	CLOSED
};
struct user {
	uint32_t id;
	char name[20];
	char *email;
};
struct session {
	struct session *next;
	struct user *user;
	long started;
	enum state state;
	unsigned is_secure : 1;
	int retries : 5;
	double load;
	char token[24];
};
struct link {
	struct link *next, *prev;
};
struct job {
	long id;
	char *command;
	struct link queue;
	double deadline[6];
};
struct shape {
	int kind;
	struct shape *next;
};
struct polygon {
	struct shape base;
	char *label;
	double corners[16];
};
struct stream {
	const struct stream_ops *ops;
	long position;
};
struct stream_ops {
	int (*close)(FILE *);
};
struct file_stream {
	struct stream base;
	char *path;
	long spare[24];
};
struct pipe_stream {
	struct stream base;
	char *command;
	long spare[24];
};
struct message {
	size_t length;
	struct user *sender;
	char text[];
};
struct point {
	double x, y, z;
};
struct track {
	struct point *points;
	size_t count;
};
struct value {
	int tag;
	union {
		long number;
		struct user *user;
		struct job *job;
	};
};
// These two cannot be told apart.
struct reader {
	long offset;
	char *path;
	long spare[30];
};
struct writer {
	long offset;
	char *path;
	long spare[30];
};
// These two can, by which pointer their live blocks leave null.
struct inbox {
	char *owner, *forward;
	long spare[60];
};
struct outbox {
	char *relay, *owner;
	long spare[60];
};
struct apple {
	long long weight[40];
	struct user *grower;
};
struct pear {
	double weight[40];
	char *grower;
};
typedef struct {
	float samples[100];
	struct user *owner;
} Histogram;
struct task {
	long priority;
	void *argument;
	long spare[50];
};
struct vault; // see vault.c
struct vault *vault_create(void *(*allocate)(const char *, const char *, size_t));

struct {
	size_t count;
	struct session *buckets[16];
} g_sessions;
struct link g_jobs = {&g_jobs, &g_jobs};
struct shape *g_shapes;
struct stream *g_streams[2];
const struct stream_ops file_ops = {fclose}, pipe_ops = {pclose};
struct message *g_message;
struct track g_track;
struct value g_values[3];
struct user **g_directory;
struct vault *g_vault;
struct task *g_task;
struct inbox *g_inbox;
struct outbox *g_outbox;
struct user *g_pooled[2];
struct apple *g_apple;
struct pear *g_pear;
struct reader *g_reader;
struct writer *g_writer;
struct user *g_too_small;
void *g_untyped[2];
__thread Histogram *t_histogram;
void *volatile g_sink;

static OUT_OF_LINE void *plant(const char *role, const char *name, size_t size)
{
	void *block = calloc(1, size);

	printf("%p %s %s\n", block, role, name);
	g_sink = block;
	g_sink = NULL;
	return block;
}

static char *text(const char *role, const char *contents)
{
	size_t size = strlen(contents) + 1;

	return memcpy(plant(role, "char[]", size), contents, size);
}

static struct user *new_user(const char *role, unsigned id)
{
	struct user *user = NEW(role, struct user);

	user->id = id;
	snprintf(user->name, sizeof(user->name), "user-%u", id);
	user->email = text(role, "someone@example.com");
	return user;
}

static struct session *new_session(unsigned id, struct session *next)
{
	struct session *session = NEW("sure", struct session);

	*session = (struct session){next,   new_user("sure", id), 1700000000, ACTIVE, 1, -3, 0.5,
				    "token"};
	return session;
}

static OUT_OF_LINE void plant_inheritance(void)
{
	for (int i = 0; i < 20; i++) {
		struct job *job = NEW("sure", struct job);
		*job = (struct job){i, text("sure", "make all"), {g_jobs.next, &g_jobs}, {1.5}};
		g_jobs.next = g_jobs.next->prev = &job->queue;

		struct polygon *polygon = NEW("sure", struct polygon);
		*polygon = (struct polygon){{2, g_shapes}, text("sure", "octagon"), {0.25}};
		g_shapes = &polygon->base;
	}
	struct file_stream *file = NEW("sure", struct file_stream);
	struct pipe_stream *pipe = NEW("sure", struct pipe_stream);
	*file = (struct file_stream){{&file_ops, 0}, text("sure", "/etc/motd"), {0}};
	*pipe = (struct pipe_stream){{&pipe_ops, 0}, text("sure", "sort -u"), {0}};
	g_streams[0] = &file->base;
	g_streams[1] = &pipe->base;
}

static OUT_OF_LINE void plant_live(void)
{
	static struct user *last_user;

	for (unsigned i = 0; i < 64; i++)
		g_sessions.buckets[i % 16] = new_session(i, g_sessions.buckets[i % 16]);
	*(struct user *volatile *)&last_user = new_user("sure", 1);
	g_message = plant("sure", "struct message", sizeof(struct message) + 500);
	g_message->sender = new_user("sure", 2);
	g_track = (struct track){plant("sure", "struct point[]", 50 * sizeof(struct point)), 50};
	g_values[0].number = 42;
	g_values[1].user = new_user("sure", 3);
	g_directory = plant("sure", "struct user *[]", 40 * sizeof(void *));
	for (int i = 0; i < 30; i++)
		g_directory[i] = new_user("sure", i);
	g_vault = vault_create(plant);
	g_inbox = NEW("sure", struct inbox);
	g_inbox->owner = text("sure", "alice");
	g_outbox = NEW("sure", struct outbox);
	g_outbox->owner = text("sure", "alice");
	g_task = NEW("sure", struct task);
	g_task->argument = plant("none", "-", 3000);
	char *pool = plant("sure", "holds struct user", 5000);
	g_pooled[0] = (struct user *)(pool + 16);
	g_pooled[1] = (struct user *)(pool + 1024);
	g_untyped[0] = new_session(4, NULL);
	g_untyped[1] = plant("none", "-", sizeof(struct session));
	g_too_small = plant("none", "-", 8);

	// Two claims that cannot both hold; what lies behind either must not rest on it.
	g_apple = plant("none", "-", sizeof(struct apple));
	g_apple->grower = plant("none", "-", sizeof(struct user));
	g_pear = (struct pear *)g_apple;
}

static OUT_OF_LINE void plant_lost(void)
{
	for (unsigned i = 0; i < 50; i++) {
		new_session(i, i % 2 ? new_session(i, NULL) : NULL);
		struct reader *reader =
			plant("sure", "struct reader or struct writer", sizeof(*reader));
		*(volatile struct reader *)reader =
			(struct reader){i + 1, text("may", "/var/log/a"), {0}};
		((volatile struct outbox *)NEW("sure", struct outbox))->owner = text("sure", "bob");
		// Buffers of the sizes of structs: zeros, text, noise, numbers and pointers.
		size_t size = 24 + i % 10 * 16;
		plant("none", "-", size);
		memset(plant("none", "-", size), 'x', size - 1);
		memcpy(plant("none", "-", size), "short text", sizeof("short text"));
		volatile unsigned char *noise = plant("none", "-", size);
		for (size_t at = 0; at < size; at++)
			noise[at] = random();
		volatile int *numbers = plant("none", "-", size);
		for (size_t at = 0; at < size / sizeof(int); at++)
			numbers[at] = (int)at + 1;
		char *volatile *words = plant("none", "-", size);
		for (size_t at = 0; at < size / sizeof(char *) - 1; at++)
			words[at] = text("may", "word");
	}
}

static OUT_OF_LINE void wipe_stack(void)
{
	volatile char area[16384];

	for (size_t i = 0; i < sizeof(area); i++)
		area[i] = 0;
}

static void *work(void *barrier)
{
	t_histogram = NEW("sure", Histogram);
	pthread_barrier_wait(barrier);
	for (;;)
		pause();
}

static OUT_OF_LINE int wait_for_input(void)
{
	printf("ready %d\n", getpid());
	fflush(stdout);
	return getchar();
}

int main(void)
{
	pthread_barrier_t barrier;
	pthread_t worker;

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&worker, NULL, work, &barrier);
	pthread_barrier_wait(&barrier);
	plant_live();
	plant_inheritance();
	plant_lost();
	wipe_stack();
	// Nothing but this variable, which lives in a register, can tell its type.
	struct point *origin = NEW("sure", struct point);
	origin->x = wait_for_input();
	g_sink = origin;
	return 0;
}
