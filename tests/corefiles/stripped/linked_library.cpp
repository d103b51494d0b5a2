#include "linked.h"

std::vector<Job *> g_jobs;
thread_local Note *t_note;

void fill_library()
{
	for (long i = 0; i < 100; i++)
		g_jobs.push_back(new Job{i, {}});
	t_trace = new Trace{{2}};
	t_note = new Note{{1}};
}
