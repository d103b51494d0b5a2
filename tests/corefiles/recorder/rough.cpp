// Forks, throws, cancels threads and loads libraries while other threads allocate.
// Prints "done" unless it hangs or crashes.
#include "ready.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

static std::atomic<bool> stopping;
static std::atomic<int> unwound;
static std::atomic<std::string *> shared[256];

struct Guard {
	std::string text = std::string(100, 'g');
	~Guard()
	{
		unwound++;
	}
};

static void allocate()
{
	for (size_t i = 0; i < 256; i++)
		delete shared[i].exchange(new std::string(20 + i * 7, 'x'));
}

static void throw_and_catch()
{
	try {
		throw std::runtime_error(std::string(50, 'e'));
	} catch (const std::runtime_error &error) {
		CHECK(error.what()[49] == 'e');
	}
}

static void *exit_thread(void *)
{
	Guard guard;
	pthread_exit(nullptr);
}

static void *await_cancellation(void *)
{
	Guard guard;
	for (;;) {
		allocate();
		pthread_testcancel();
	}
}

static void end_threads()
{
	pthread_t exiting, cancelled;

	CHECK(!pthread_create(&exiting, nullptr, exit_thread, nullptr));
	CHECK(!pthread_create(&cancelled, nullptr, await_cancellation, nullptr));
	CHECK(!pthread_cancel(cancelled));
	CHECK(!pthread_join(exiting, nullptr) && !pthread_join(cancelled, nullptr));
}

static void use_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	CHECK(library);
	free((*static_cast<void *(**)()>(dlsym(library, "entry")))());
	CHECK(!dlclose(library));
}

static void fork_child()
{
	int status;
	pid_t child = fork();

	if (!child) {
		alarm(60);
		allocate();
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

// Registered before the recorder's own handler, so these run outside it.
static void watch_forks()
{
	pthread_atfork(allocate, allocate, allocate);
}
__attribute__((section(".preinit_array"), used)) static void (*early)() = watch_forks;

int main(int, char **argv)
{
	const int rounds = 40;
	std::vector<std::thread> threads;

	for (auto task : {allocate, allocate, throw_and_catch})
		threads.emplace_back([task] {
			while (!stopping)
				task();
		});
	for (int i = 0; i < rounds; i++) {
		fork_child();
		end_threads();
		use_plugin(argv[1]);
	}
	stopping = true;
	for (auto &thread : threads)
		thread.join();
	CHECK(unwound == 2 * rounds);
	puts("done");
}
