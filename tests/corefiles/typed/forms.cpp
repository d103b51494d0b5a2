// Templates and classes, to be built with each form of debug information.
#include <cstdio>
#include <map>
#include <unistd.h>
#include <vector>

namespace app
{
struct Job {
	long id;
	char name[40];
};

template <class T, int N> struct Ring {
	struct Slot {
		T *item;
	} slots[N];
};

std::vector<Job *> g_jobs;
std::vector<double *> g_samples;
std::map<int, long> g_totals;
Ring<Job, 4> *g_ring;
} // namespace app

int main()
{
	for (int i = 0; i < 50; i++) {
		app::g_jobs.push_back(new app::Job{i, "a job"});
		app::g_samples.push_back(new double[20]());
		app::g_totals[i] = i;
	}
	app::g_ring = new app::Ring<app::Job, 4>{{{new app::Job{}}}};
	puts("ready");
	fflush(stdout);
	pause();
}
