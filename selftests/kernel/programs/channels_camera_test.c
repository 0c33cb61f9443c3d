// SPDX-License-Identifier: MIT
/*
 * samples/camera on vivid, with roles of different users that are killed and stalled.
 *
 * Heavy: it waits for many frames
 */
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../../../samples/camera/camera.h"
#include "helpers/devices.h"
#include "kselftest_harness.h"

#define CAMERA_GROUP 2000
#define MAX_FRAMES 4096

/* More frames than the camera has buffers. */
#define LAP 16

/* The sample is a 64-bit program even where this test is not. */
#ifdef __i386__
#define SAMPLE_SYS_WRITE 1
#define SAMPLE_SYS_IOCTL 16
#define SAMPLE_SYS_PWRITE 18
#else
#define SAMPLE_SYS_WRITE SYS_write
#define SAMPLE_SYS_IOCTL SYS_ioctl
#define SAMPLE_SYS_PWRITE SYS_pwrite64
#endif

/* VIDIOC_QBUF and VIDIOC_DQBUF, less the size, which depends on the word's. */
#define IS_V4L2(command, nr) (_IOC_TYPE(command) == 'V' && _IOC_NR(command) == (nr))
#define QBUF 15
#define DQBUF 17

/* A process of the sample. Each prints a line for a frame, while it holds the frame. */
struct role {
	const char *name, *arg;
	uid_t uid;
	gid_t gid;
	pid_t pid;
	FILE *out;
	char line[128];
};

FIXTURE(pipeline)
{
	char scratch[PATH_MAX];
	int program;
	struct role camera, detector, overlay, recorder, preview;
	uint32_t crcs[MAX_FRAMES];
	unsigned int sent;
	bool lost[MAX_FRAMES];
};

typedef FIXTURE_DATA(pipeline) fixture;

FIXTURE_SETUP(pipeline)
{
	char path[PATH_MAX];

	NEED_GUEST();
	modprobe("vivid", VIVID_PARAMS);
	vivid_show_text("/dev/video40", true);
	/* The other users may have no way to the build directory. */
	snprintf(path, sizeof(path), "%s/samples/camera", getenv("HBUF_BUILD") ?: "build");
	self->program = open(path, O_RDONLY | O_CLOEXEC);
	ASSERT_LE(0, self->program);
	enter_scratch(self->scratch);
	self->camera = (struct role){ "capture", "/dev/video40", .uid = 0, .gid = CAMERA_GROUP };
	self->recorder = (struct role){ "record", "recording", .uid = 2001, .gid = CAMERA_GROUP };
	self->detector = (struct role){ "detect", .uid = 2002, .gid = CAMERA_GROUP };
	self->overlay = (struct role){ "overlay", .uid = 2004, .gid = CAMERA_GROUP };
	self->preview = (struct role){ "preview", .uid = 2003, .gid = 2003 };
}

FIXTURE_TEARDOWN(pipeline)
{
	if (self->scratch[0])
		remove_scratch(self->scratch);
}

static void start(fixture *self, struct role *role)
{
	const char *argv[] = { "camera", role->name, "key", role->arg, NULL };
	int ends[2];

	CHECK_EQ(0, pipe2(ends, O_CLOEXEC));
	role->pid = IN_CHILD({
		CHECK_EQ(STDOUT_FILENO, dup2(ends[1], STDOUT_FILENO));
		become_user(role->uid, role->gid);
		CHECK_EQ(0, fexecve(self->program, (char **)argv, environ));
	});
	close(ends[1]);
	role->out = fdopen(ends[0], "r");
	CHECK(role->out);
}

/* Skips the empty lines that stall() adds. Returns false once the role has ended. */
static bool read_line(struct role *role)
{
	while (fgets(role->line, sizeof(role->line), role->out))
		if (role->line[0] != '\n')
			return true;
	return false;
}

static uint64_t next_seq(struct role *role)
{
	CHECK(read_line(role));
	return strtoull(role->line, NULL, 10);
}

static void await_seq(struct role *role, uint64_t seq)
{
	while (next_seq(role) < seq)
		;
}

static bool note_frame(fixture *self)
{
	if (!read_line(&self->camera))
		return false;
	CHECK(self->sent < MAX_FRAMES);
	self->crcs[self->sent++] = strtoul(strrchr(self->camera.line, ' '), NULL, 16);
	return true;
}

static void await_sent(fixture *self, uint64_t count)
{
	while (self->sent < count)
		CHECK(note_frame(self));
}

/* Fills a reader's pipe, so that it gets stuck with a frame in hand. */
static void stall(struct role *role)
{
	char path[64], filler[PIPE_BUF];
	int fd;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(role->out));
	fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	CHECK(fd >= 0);
	memset(filler, '\n', sizeof(filler));
	for (size_t len = sizeof(filler); len; len /= 2)
		while (write(fd, filler, len) > 0)
			;
	close(fd);
	snprintf(path, sizeof(path), "/proc/%d/syscall", role->pid);
	AWAIT(read_number(path, "") == SAMPLE_SYS_WRITE);
}

/* Returns the last frame that it had reported. */
static uint64_t kill_stalled(struct role *role)
{
	uint64_t last = strtoull(role->line, NULL, 10);

	stall(role);
	kill_and_reap(role->pid);
	while (read_line(role))
		last = strtoull(role->line, NULL, 10);
	fclose(role->out);
	return last;
}

static void stop_camera(fixture *self)
{
	CHECK_EQ(0, kill(self->camera.pid, SIGTERM));
	while (note_frame(self))
		;
	CHECK_EQ(0, reap(self->camera.pid));
	fclose(self->camera.out);
}

/* The first bright pixel lies on the top edge of the box. */
static void check_box(const uint8_t *pixels)
{
	size_t at = 0;

	while (at < FRAME_SIZE && pixels[at] <= BRIGHT)
		at += 2;
	CHECK(at < FRAME_SIZE);
	CHECK_EQ(BOX_COLOUR, pixels[at + 1]);
}

static void check_recording(fixture *self)
{
	static unsigned char frame[FRAME_SIZE];
	FILE *file = fopen("recording", "r");

	CHECK(file);
	for (unsigned int i = 0; i < self->sent; i++) {
		if (self->lost[i])
			continue;
		CHECK_EQ(1, fread(frame, sizeof(frame), 1, file));
		CHECK_EQ(self->crcs[i], brightness_crc(frame));
		check_box(frame);
		/*
		 * vivid writes the time and a number on each frame. After a fill that took half
		 * a period it starts the next at once, and may repeat both, but then it waits.
		 */
		CHECK(i < 2 || self->crcs[i] != self->crcs[i - 2]);
	}
	CHECK_EQ(EOF, fgetc(file));
	fclose(file);
}

static void shut_down(fixture *self)
{
	stop_camera(self);
	CHECK_EQ(0, unlink("key"));
	CHECK_EQ(0, reap(self->recorder.pid));
	CHECK_EQ(0, reap(self->detector.pid));
	CHECK_EQ(0, reap(self->overlay.pid));
	CHECK_EQ(0, reap(self->preview.pid));
	check_recording(self);
}

/* It dies with a frame in hand, which the next of its kind gets. Returns that frame. */
static uint64_t kill_and_restart(fixture *self, struct role *role)
{
	uint64_t seq = kill_stalled(role) + 1;

	start(self, role);
	CHECK_EQ(seq, next_seq(role));
	CHECK(strstr(role->line, "again"));
	return seq;
}

/* It prints before it sends, so each of its lines stands for a frame that was sent. */
static void kill_and_restart_camera(fixture *self)
{
	await_sent(self, self->sent + 4);
	stall(&self->camera);
	kill_and_reap(self->camera.pid);
	while (note_frame(self))
		;
	fclose(self->camera.out);
	start(self, &self->camera);
	await_sent(self, self->sent + 4);
}

static void survive_a_kill_of_each(fixture *self)
{
	uint64_t seq, last, gap = 0;

	start(self, &self->preview);
	start(self, &self->recorder);
	start(self, &self->overlay);
	start(self, &self->detector);
	start(self, &self->camera);
	CHECK_EQ(1, next_seq(&self->recorder));
	next_seq(&self->detector);
	next_seq(&self->overlay);
	last = next_seq(&self->preview);
	stall(&self->preview);

	kill_and_restart(self, &self->detector);
	kill_and_restart(self, &self->overlay);
	kill_and_restart_camera(self);
	seq = kill_and_restart(self, &self->recorder);

	/* The ring goes round with the preview still stuck, which then skips ahead. */
	await_sent(self, seq + 2 * LAP);
	await_seq(&self->recorder, self->sent);
	for (; last < self->sent; last = seq) {
		seq = next_seq(&self->preview);
		gap = seq - last > gap ? seq - last : gap;
	}
	CHECK(gap > LAP);
	shut_down(self);
}

TEST_F_TIMEOUT(pipeline, loses_no_frame_of_the_pool_to_kills_and_a_stall, 120)
{
	survive_a_kill_of_each(self);
}

TEST_F_TIMEOUT(pipeline, loses_no_frame_of_the_device_to_kills_and_a_stall, 120)
{
	self->camera.name = "import";
	survive_a_kill_of_each(self);
}

TEST_F_TIMEOUT(pipeline, camera_starts_first_and_restarts, 120)
{
	self->camera.name = "import";
	start(self, &self->camera);
	await_sent(self, 4);

	/* The device's memory outlasts both the camera and its stream. */
	start(self, &self->detector);
	await_seq(&self->detector, 4);
	stop_camera(self);
	start(self, &self->overlay);
	await_seq(&self->overlay, self->sent);
	start(self, &self->preview);
	await_seq(&self->preview, self->sent);
	start(self, &self->recorder);
	ASSERT_EQ(1, next_seq(&self->recorder));

	start(self, &self->camera);
	await_sent(self, self->sent + LAP);
	await_seq(&self->detector, self->sent);
	shut_down(self);
}

static void start_all(fixture *self)
{
	start(self, &self->camera);
	start(self, &self->recorder);
	start(self, &self->detector);
	start(self, &self->overlay);
	start(self, &self->preview);
	CHECK_EQ(1, next_seq(&self->recorder));
	next_seq(&self->detector);
	next_seq(&self->preview);
}

/* A new pool numbers its frames from 1 again. */
TEST_F_TIMEOUT(pipeline, a_second_run_adds_to_the_recording, 120)
{
	for (int run = 0; run < 2; run++) {
		FILE *file;

		start_all(self);
		await_sent(self, self->sent + 4);
		shut_down(self);

		/* As after a power cut in the middle of a frame. */
		file = fopen("recording", "a");
		ASSERT_NE(NULL, file);
		ASSERT_LE(0, fputs("part of a frame", file));
		ASSERT_EQ(0, fclose(file));
	}
}

TEST_F_TIMEOUT(pipeline, goes_on_while_the_recorder_is_stuck_or_down, 120)
{
	uint64_t last, seq;

	start_all(self);
	stall(&self->recorder);
	await_seq(&self->preview, next_seq(&self->preview) + BACKLOG + 2 * LAP);
	kill_and_reap(self->recorder.pid);
	for (last = 1; read_line(&self->recorder);)
		last = strtoull(self->recorder.line, NULL, 10);
	await_seq(&self->preview, next_seq(&self->preview) + 2 * LAP);

	/* Nor does the camera wait for it to end. The newest frames are kept. */
	stop_camera(self);
	await_seq(&self->preview, self->sent);
	start(self, &self->recorder);
	while (last < self->sent) {
		for (seq = next_seq(&self->recorder); ++last < seq;) {
			ASSERT_GE(self->sent - BACKLOG, last);
			self->lost[last - 1] = true;
		}
	}
	ASSERT_EQ(0, unlink("key"));
	ASSERT_EQ(0, reap(self->recorder.pid));
	check_recording(self);
}

static void trace(pid_t pid)
{
	CHECK_EQ(0, ptrace(PTRACE_SEIZE, pid, NULL, PTRACE_O_TRACESYSGOOD));
	CHECK_EQ(0, ptrace(PTRACE_INTERRUPT, pid, NULL, NULL));
	CHECK_EQ(pid, waitpid(pid, NULL, 0));
}

/* Runs a traced process until it is about to make a system call. */
static struct __ptrace_syscall_info next_call(pid_t pid)
{
	struct __ptrace_syscall_info call;

	do {
		CHECK_EQ(0, ptrace(PTRACE_SYSCALL, pid, NULL, NULL));
		CHECK_EQ(pid, waitpid(pid, NULL, 0));
		CHECK(ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) > 0);
	} while (call.op != PTRACE_SYSCALL_INFO_ENTRY);
	return call;
}

TEST_F_TIMEOUT(pipeline, a_frame_written_but_not_released_is_recorded_once, 120)
{
	struct __ptrace_syscall_info call;

	start_all(self);
	trace(self->recorder.pid);
	do
		call = next_call(self->recorder.pid);
	while (call.entry.nr != SAMPLE_SYS_PWRITE || call.entry.args[2] != FRAME_SIZE);
	next_call(self->recorder.pid);
	kill_and_reap(self->recorder.pid);

	start(self, &self->recorder);
	next_seq(&self->recorder);
	EXPECT_NE(NULL, strstr(self->recorder.line, "again"));
	shut_down(self);
}

static uint64_t peek(pid_t pid, uint64_t address)
{
	uint64_t word;
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	CHECK_EQ(sizeof(word), pread64(fd, &word, sizeof(word), address));
	close(fd);
	return word;
}

/* Where m.fd is in a 64-bit struct v4l2_buffer. */
#define BUFFER_FD 64

TEST_F_TIMEOUT(pipeline, camera_brackets_each_loan_with_syncs, 120)
{
	bool with_cpu[1024] = {}, dequeued = false;
	unsigned int starts = 0, ends = 0, frames = 0;
	pid_t pid;

	start_all(self);
	pid = self->camera.pid;
	trace(pid);
	while (frames < 2 * LAP) {
		struct __ptrace_syscall_info call = next_call(pid);
		uint32_t fd = call.entry.args[0], command = call.entry.args[1];

		/* It prints when it has read the frame. */
		ASSERT_FALSE(call.entry.nr == SAMPLE_SYS_WRITE && dequeued);
		if (call.entry.nr != SAMPLE_SYS_IOCTL)
			continue;
		if (command == DMA_BUF_IOCTL_SYNC) {
			with_cpu[fd] = !(peek(pid, call.entry.args[2]) & DMA_BUF_SYNC_END);
			++*(with_cpu[fd] ? &starts : &ends);
			dequeued &= !with_cpu[fd];
		} else if (IS_V4L2(command, DQBUF)) {
			dequeued = true;
			frames++;
		} else if (IS_V4L2(command, QBUF)) {
			fd = peek(pid, call.entry.args[2] + BUFFER_FD);
			ASSERT_LT(STDERR_FILENO, fd);
			ASSERT_FALSE(with_cpu[fd]);
		}
	}
	EXPECT_LE(frames - 1, starts);
	EXPECT_LT(0, ends);
	ASSERT_EQ(0, ptrace(PTRACE_DETACH, pid, NULL, NULL));
	shut_down(self);
}

TEST_HARNESS_MAIN
