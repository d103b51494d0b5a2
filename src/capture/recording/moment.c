// All threads stop. Those that are in the C library or the allocator run on for an instant, again
// and again, while the others stay; so one after another comes to rest outside. The threads then
// stay stopped throughout: none can fork a child with half a library, or run code as it changes.
#include "capture/recording/moment.h"

#include "capture/recording/confinement.h"
#include "capture/recording/judge.h"
#include "capture/visitor.h"

#include <linux/kcmp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// In seconds. After the first, a thread may stay in the C library; it rarely holds a lock there.
#define PATIENCE_WITH_BYSTANDERS 0.02
#define PATIENCE 0.04

enum {
	STEP_MICROSECONDS = 50,
	PLAIN_STOP = PTRACE_EVENT_STOP << 8 | SIGTRAP,
};

struct attempt {
	const struct hc_survey *survey;
	struct hc_judge *judge;
	struct hc_moment_task *task;
	struct hc_pause pause;

	struct hc_map has_settled; // by thread; it stays stopped
	pid_t borrowed;
	const char *thread_obstacle; // of the first thread that has one

	char *obstacle;
	struct hc_error *error;
};

static int stop_of(pid_t tid)
{
	siginfo_t stop = {0};

	waitid(P_PID, tid, &stop, WSTOPPED | WNOHANG | WNOWAIT | __WALL);
	return stop.si_status;
}

static bool is_job_stop(int stop)
{
	return stop >> 8 == PTRACE_EVENT_STOP && stop != PLAIN_STOP;
}

// Lists the threads that should run on. False if one of them has to.
static bool judge_threads(struct attempt *attempt, hc_tids *movers)
{
	HC_FREE_VEC hc_tids candidates = {0};
	bool may_all_stay = true;

	attempt->thread_obstacle = NULL;
	HC_EACH(tid, &attempt->pause.threads) {
		if (hc_map_find(&attempt->has_settled, *tid))
			continue;
		struct hc_thread_verdict verdict = hc_judge_thread(attempt->judge, *tid);
		bool has_signal = stop_of(*tid) != PLAIN_STOP;
		if (has_signal && !verdict.obstacle)
			verdict.obstacle = "taking a signal";
		attempt->thread_obstacle = attempt->thread_obstacle ?: verdict.obstacle;
		if (!verdict.obstacle && !attempt->borrowed)
			attempt->borrowed = *tid;
		may_all_stay &= verdict.standing != HC_MUST_MOVE_ON;
		if (verdict.standing != HC_STANDS_ASIDE)
			HC_PUSH(movers, *tid);
		else if (verdict.obstacle && (has_signal || !verdict.is_waiting))
			HC_PUSH(&candidates, *tid);
		else if (attempt->borrowed)
			*hc_map_at(&attempt->has_settled, *tid) = true;
	}
	for (size_t i = 0; !attempt->borrowed && i < candidates.count; i++)
		HC_PUSH(movers, candidates.items[i]);
	return may_all_stay;
}

static struct hc_error *let_run_briefly(struct attempt *attempt, const hc_tids *movers)
{
	struct hc_pause *pause = &attempt->pause;

	HC_EACH(tid, movers) {
		int stop = stop_of(*tid);
		hc_mend(&pause->mender, *tid); // for one that had stopped by itself
		ptrace(PTRACE_CONT, *tid, NULL, (uintptr_t)(stop >> 8 ? 0 : stop));
	}
	usleep(STEP_MICROSECONDS);
	return hc_freeze(attempt->survey->pid,
			 (struct hc_freezer){HC_FREEZE_SEIZE, &pause->limit, &pause->mender},
			 &pause->threads);
}

static struct hc_error *check_state(const struct attempt *attempt)
{
	if (!attempt->pause.threads.count)
		return hc_capture_error_gone();
	HC_EACH(tid, &attempt->pause.threads)
		if (is_job_stop(stop_of(*tid)))
			return hc_error_new("it is stopped; continue it first");
	return NULL;
}

static char *describe_threads(const struct attempt *attempt)
{
	if (attempt->borrowed)
		return hc_strdup("one of its threads was forking, or entering malloc");
	return hc_format(attempt->pause.threads.count > 1
				 ? "no thread was free, and the first was %s"
				 : "its thread was %s",
			 attempt->thread_obstacle);
}

// Ends with a thread to borrow, an obstacle or an error.
static void settle(struct attempt *attempt)
{
	double start = hc_clock();

	while (!(attempt->error = check_state(attempt))) {
		HC_FREE_VEC hc_tids movers = {0};
		bool may_all_stay = judge_threads(attempt, &movers);
		double waited = hc_clock() - start;
		if (attempt->borrowed && may_all_stay &&
		    (!movers.count || waited > PATIENCE_WITH_BYSTANDERS))
			return;
		if (!movers.count || waited > PATIENCE) {
			attempt->obstacle = describe_threads(attempt);
			return;
		}
		if ((attempt->error = let_run_briefly(attempt, &movers)))
			return;
	}
}

static bool shares_memory_with_parent(pid_t tid)
{
	struct hc_task_status status;

	return hc_proc_status(tid, &status) &&
	       !syscall(SYS_kcmp, (long)tid, (long)status.parent, (long)KCMP_VM, 0L, 0L);
}

static void run_task(struct attempt *attempt)
{
	struct hc_borrowed_thread thread = {
		.survey = attempt->survey, .pause = &attempt->pause, .tid = attempt->borrowed};
	const char *obstacle = NULL;

	if (!hc_survey_loader_is_idle(attempt->survey))
		obstacle = "its dynamic linker was busy";
	else if (shares_memory_with_parent(thread.tid))
		obstacle = "it shared its parent's memory, as after vfork";
	for (size_t i = 0; !obstacle && !attempt->error && i < attempt->pause.threads.count; i++)
		attempt->error = hc_confinement_check(attempt->pause.threads.items[i],
						      &attempt->task->has_filter);
	if (!obstacle && !attempt->error)
		attempt->error = hc_borrow_prepare(&thread);
	if (!obstacle && !attempt->error)
		attempt->error = attempt->task->run(attempt->task->context, &thread, &obstacle);
	attempt->obstacle = obstacle ? hc_strdup(obstacle) : NULL;
}

static void *visit(void *context)
{
	struct attempt *attempt = context;
	struct hc_moment_task *task = attempt->task;
	struct hc_pause *pause = &attempt->pause;

	prctl(PR_SET_TIMERSLACK, 1000L); // the pause is mostly short naps
	attempt->error = hc_pause_begin(pause, attempt->survey->pid, HC_FREEZE_SEIZE,
					task->longest_pause, task->calls);
	if (!attempt->error)
		settle(attempt);
	if (!attempt->error && !attempt->obstacle)
		run_task(attempt);
	bool is_late = hc_clock() - pause->limit.start > pause->limit.seconds;
	hc_pause_end(pause);
	task->paused += pause->length;
	if (is_late && (attempt->error || attempt->obstacle)) {
		hc_error_destroy(attempt->error);
		attempt->error =
			hc_error_new("a pause of %g s was too short, and it goes on; allow a "
				     "longer one with --max-pause",
				     task->longest_pause);
	} else if (pause->was_suspended && attempt->error) {
		hc_error_destroy(HC_TAKE(attempt->error));
		attempt->obstacle = attempt->obstacle ?: hc_strdup("heapcore was suspended");
	}
	hc_pause_deinit(pause);
	return NULL;
}

struct hc_error *hc_moment_try(const struct hc_survey *survey, struct hc_moment_task *task,
			       char **obstacle)
{
	HC_AUTO(hc_judge) *judge = hc_judge_create(survey);
	struct attempt attempt = {.survey = survey, .judge = judge, .task = task};
	struct hc_error *error = hc_visitor_run(survey->pid, visit, &attempt);

	hc_map_deinit(&attempt.has_settled);
	*obstacle = attempt.obstacle;
	return error ? error : attempt.error;
}
