// Frees what a capture and a run hand to their caller.
#include <heapcore/capture/run.h>

#include <unistd.h>

void hc_disturbed_calls_deinit(struct hc_disturbed_calls *calls)
{
	hc_names_deinit(&calls->cut_short);
	hc_names_deinit(&calls->prolonged);
}

void hc_capture_deinit(struct hc_capture *capture)
{
	if (capture->fd >= 0)
		close(capture->fd);
	free(capture->program);
	free(capture->root);
	hc_disturbed_calls_deinit(&capture->calls);
	*capture = (struct hc_capture){.fd = -1};
}

void hc_ending_deinit(struct hc_ending *ending)
{
	hc_capture_deinit(&ending->capture);
	hc_error_destroy(HC_TAKE(ending->failure));
	hc_names_deinit(&ending->unchecked_programs);
}
