// SPDX-License-Identifier: MIT
/* show and list, once or live. Between two inspections they keep no pool open. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "hbufctl.h"

#define HOME_AND_CLEAR "\033[H\033[J"
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

/* Returns false if a pool that was named could not be seen. */
static bool gather(const struct request *request, struct hbuf_report **reports)
{
	bool complete = true;
	int ret;

	if (!request->nr_args) {
		ret = hbuf_inspect_all(reports);
		if (ret)
			fail("cannot look for pools: %s", hbuf_strerror(ret));
	}
	for (int i = 0; i < request->nr_args; i++) {
		const char *path = request->args[i];

		ret = hbuf_inspect(reports, path);
		if (!ret) {
			reports = &(*reports)->next;
		} else if (!request->interval_ms) {
			complain("%s: %s", path, explain_pool_error(path, ret));
			complete = false;
		} else if (ret != -ENOENT) {
			/* A live view outlasts its pools, but no other trouble. */
			fail("%s: %s", path, explain_pool_error(path, ret));
		}
	}
	return complete;
}

static bool inspect_once(FILE *out, const struct request *request, bool details)
{
	struct hbuf_report *reports = NULL;
	bool complete = gather(request, &reports);

	if (request->json)
		print_json(out, reports, details, request->interval_ms);
	else if (reports)
		(details ? print_details : print_summary)(out, reports);
	else if (complete)
		fputs(request->nr_args ? "No pool is there now.\n" :
					 "There is no pool that you can open.\n",
		      out);
	hbuf_report_free(reports);
	return complete;
}

/* Draws as much as fits, and leaves the terminal as it was, so that a signal needs no handler. */
static void redraw(const struct request *request, bool details)
{
	struct winsize window = {};
	size_t len, shown = 0, hidden = 0;
	char *frame = NULL, *end;
	FILE *out = need(open_memstream(&frame, &len));

	inspect_once(out, request, details);
	need(fclose(out) ? NULL : frame);
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);

	for (end = frame; *end && (window.ws_row < 3 || shown++ < window.ws_row - 2);)
		end = strchr(end, '\n') + 1;
	for (const char *c = end; *c; c++)
		hidden += *c == '\n';
	fputs(HOME_AND_CLEAR NO_WRAP, stdout);
	fwrite(frame, 1, end - frame, stdout);
	if (hidden)
		printf("(%zu more lines: name one pool, or use 'hbufctl list --watch')\n", hidden);
	fputs(WRAP, stdout);
	free(frame);
}

static int watch(const struct request *request, bool details)
{
	const struct timespec interval = { request->interval_ms / 1000,
					   request->interval_ms % 1000 * 1000000 };
	bool screen = !request->json && isatty(STDOUT_FILENO);
	static char whole_frame[1 << 16];

	setvbuf(stdout, whole_frame, _IOFBF, sizeof(whole_frame));
	for (uint64_t done = 1;; done++) {
		if (screen)
			redraw(request, details);
		else
			inspect_once(stdout, request, details);
		if (done == request->count)
			return EXIT_SUCCESS;
		if (!screen && !request->json)
			putchar('\n');
		finish_output();
		nanosleep(&interval, NULL);
	}
}

static int run(const struct request *request, bool details)
{
	if (request->interval_ms)
		return watch(request, details);
	return inspect_once(stdout, request, details) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_show(const struct request *request)
{
	return run(request, true);
}

int run_list(const struct request *request)
{
	return run(request, false);
}
