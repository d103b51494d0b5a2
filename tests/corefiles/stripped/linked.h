#pragma once

#include <vector>

struct Job {
	long id, cost[6];
};
struct Note {
	long words[9];
};
struct Trace {
	long words[13];
};

extern std::vector<Job *> g_jobs;   // the program gets a copy
inline thread_local Trace *t_trace; // each module defines it, and the program's wins
void fill_library();
