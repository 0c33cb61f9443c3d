// SPDX-License-Identifier: MIT
/*
 * The library's descriptors and mappings, in a program that does as it likes with its own.
 *
 * Server: too
 */
#include <fcntl.h>
#include <liburing.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "helpers/procs.h"

#define MANY_FDS 32

static const struct hbuf_pool_params small = { .size = MiB(1) };

FIXTURE(fds)
{
	char scratch[PATH_MAX];
};

FIXTURE_SETUP(fds)
{
	enter_scratch(self->scratch);
}

FIXTURE_TEARDOWN(fds)
{
	remove_scratch(self->scratch);
}

/* One of everything that has a descriptor. */
struct all {
	struct hbuf_pool *pool, *copy, *by_fd, *waited, *unnamed;
	struct hbuf_chan *rx;
	struct hbuf_ring *ring;
	struct hbuf_file *file;
	struct io_uring uring;
};

/* The caller has set up the ring. */
static void open_all(struct all *all)
{
	CHECK_EQ(0, hbuf_pool_open(&all->pool, "key", HBUF_CREATE, &small));
	CHECK_EQ(0, hbuf_pool_open_fd(&all->by_fd, hbuf_pool_key_fd(all->pool), 0, NULL));
	CHECK_EQ(0, hbuf_pool_wait(&all->waited, "key", 0, HBUF_FOREVER));
	all->copy = dup_pool(all->pool, 0);
	all->unnamed = open_pool(HBUF_CREATE, &small);
	all->rx = open_chan(all->pool, "c", HBUF_RECV, NULL);
	CHECK(hbuf_chan_fd(all->rx) > 2);
	CHECK(hbuf_pool_fd(all->pool) > 2);
	CHECK_EQ(0, hbuf_ring_attach(&all->ring, all->pool, &all->uring, NULL));
	CHECK_EQ(0, hbuf_file_open(&all->file, all->pool, "data", O_RDWR | O_CREAT, NULL));
}

static int close_all(struct all *all)
{
	int ret = hbuf_file_close(all->file);

	hbuf_ring_detach(all->ring);
	hbuf_chan_close(all->rx);
	hbuf_pool_close(all->pool);
	hbuf_pool_close(all->copy);
	hbuf_pool_close(all->by_fd);
	hbuf_pool_close(all->waited);
	hbuf_pool_close(all->unnamed);
	return ret;
}

static bool is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

static void open_all_without(int first, int last)
{
	struct all all;

	CHECK_EQ(0, io_uring_queue_init(1, &all.uring, 0));
	CHECK_EQ(0, close_range(first, last, 0));
	open_all(&all);
	CHECK(with_server() || hbuf_export(all.pool, publish_pattern(all.pool, KiB(64), 0), 0) > 2);
	for (int fd = first; fd <= last; fd++)
		CHECK(!is_open(fd));
	CHECK_EQ(0, close_all(&all));
}

TEST_F(fds, closed_standard_descriptors_stay_closed)
{
	EXPECT_EQ(0, reap(IN_CHILD(open_all_without(0, 2))));
	EXPECT_EQ(0, reap(IN_CHILD(open_all_without(1, 1))));
}

static atomic_bool stop_printing;

static int print_on(void *arg)
{
	while (!stop_printing)
		if (write(STDOUT_FILENO, "stray", 5) >= 0 || errno != EBADF)
			return -1;
	return 0;
}

TEST_F(fds, stray_print_never_reaches_a_file_that_is_being_opened)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE | HBUF_EMBEDDED, &small);
	struct hbuf_file *file;
	struct job printer;

	EXPECT_EQ(0, reap(IN_CHILD({
			  close(STDOUT_FILENO);
			  job_start(&printer, print_on, NULL);
			  for (int i = 0; i < shortened(50); i++) {
				  CHECK_EQ(0, hbuf_file_open(&file, pool, "data", O_RDWR | O_CREAT,
							     NULL));
				  CHECK_EQ(0, hbuf_file_size(file));
				  CHECK_EQ(0, hbuf_file_close(file));
			  }
			  stop_printing = true;
			  CHECK_EQ(0, job_finish(&printer));
		  })));
	hbuf_pool_close(pool);
}

static int new_eventfd(void)
{
	return eventfd(0, 0);
}

static int reopen_data(void)
{
	return open("data", O_RDWR);
}

/* The library's are all close-on-exec, and these are not. */
static void check_untouched(void)
{
	for (int fd = 3; fd < MANY_FDS; fd++)
		CHECK_EQ(0, fcntl(fd, F_GETFD));
}

static void reuse_every_number(int (*make)(void))
{
	struct stat data;
	struct all all;

	closefrom(3);
	CHECK_EQ(0, io_uring_queue_init(1, &all.uring, 0));
	open_all(&all);
	CHECK_EQ(4, hbuf_file_write(all.file, "late", 4, 0));
	CHECK(!is_open(MANY_FDS));
	closefrom(3);
	for (int fd = 3; fd < MANY_FDS; fd++)
		CHECK_EQ(fd, make());

	CHECK_EQ(0, reap(IN_CHILD({
			 check_untouched();
			 CHECK_EQ(-EBADF, hbuf_alloc(all.pool, 64, &(void *){ NULL }));
			 close_all(&all);
			 check_untouched();
		 })));
	CHECK_EQ(-EBADF, close_all(&all));
	check_untouched();
	CHECK_EQ(0, stat("data", &data));
	CHECK_EQ(0, data.st_size);
}

TEST_F(fds, numbers_reused_after_closefrom_are_left_alone)
{
	EXPECT_EQ(0, reap(IN_CHILD(reuse_every_number(new_eventfd))));
	EXPECT_EQ(0, reap(IN_CHILD(reuse_every_number(reopen_data))));
}

/* From here on, an ioctl on any descriptor but -1 kills the process. */
static void forbid_ioctls(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, -1, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_EQ(0, prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			  &(struct sock_fprog){ ARRAY_SIZE(filter), filter }));
}

enum closing {
	END,
	RING,
	DATA_FILE,
	BATCH,
	POOL_IF_UNUSED,
	POOL_LATER,
	THREAD,
	CLOSINGS
};

/* It runs in a thread, whose cache is closed when it returns. */
static int close_first(void *closing)
{
	struct hbuf_batch *batch;
	struct all all;

	CHECK_EQ(0, io_uring_queue_init(1, &all.uring, 0));
	open_all(&all);
	CHECK_EQ(4, hbuf_file_write(all.file, "late", 4, 0));
	CHECK_EQ(0, hbuf_batch_create(&batch, all.pool, 1, 0));
	CHECK_EQ(0, hbuf_batch_free(batch, alloc_buf(all.pool, 64)));
	for (int i = 0; i < 100; i++)
		CHECK_EQ(0, hbuf_free(all.pool, alloc_buf(all.pool, 64)));
	closefrom(3);
	for (int fd = 3; fd < MANY_FDS; fd++)
		CHECK_EQ(fd, new_eventfd());
	forbid_ioctls();

	switch (*(enum closing *)closing) {
	case END:
		hbuf_chan_close(all.rx);
		break;
	case RING:
		hbuf_ring_detach(all.ring);
		break;
	case DATA_FILE:
		hbuf_file_close(all.file);
		break;
	case BATCH:
		hbuf_batch_destroy(batch);
		break;
	case POOL_IF_UNUSED:
		return hbuf_pool_close_mode(all.copy, HBUF_CLOSE_REFUSE);
	case POOL_LATER:
		return hbuf_pool_close_mode(all.copy, HBUF_CLOSE_DEFER);
	default:
		break;
	}
	return 0;
}

TEST_F(fds, no_close_sends_an_ioctl_to_a_reused_number)
{
	struct job job;

	for (enum closing closing = 0; closing < CLOSINGS; closing++) {
		EXPECT_EQ(0, reap(IN_CHILD(job_start(&job, close_first, &closing);
					   CHECK_EQ(0, job_finish(&job)))))
		TH_LOG("closing %d", closing);
	}
}

static void reopen_after_closefrom(void)
{
	struct all old, new;

	for (int i = 0; i < 2; i++) {
		closefrom(3);
		CHECK_EQ(0, io_uring_queue_init(1, i ? &new.uring : &old.uring, 0));
		open_all(i ? &new : &old);
	}
	CHECK_EQ(0, reap(IN_CHILD(alloc_buf(new.pool, 64))));
	close_all(&old);
	CHECK_EQ(-ETIMEDOUT, hbuf_recv(new.rx, &(struct hbuf_msg){}, hbuf_after_ms(1)));
	CHECK(is_open(hbuf_chan_fd(new.rx)));
	CHECK_EQ(4, hbuf_file_write(new.file, "data", 4, 0));
	CHECK_EQ(0, close_all(&new));
}

TEST_F(fds, pools_opened_after_closefrom_survive_the_old_ones)
{
	EXPECT_EQ(0, reap(IN_CHILD(reopen_after_closefrom())));
}

static int ring_mappings(FILE *maps)
{
	char line[PATH_MAX];
	int count = 0;

	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, "[io_uring]");
	fclose(maps);
	return count;
}

static int own_ring_mappings(int proc)
{
	return ring_mappings(fdopen(openat(proc, "self/maps", O_RDONLY | O_CLOEXEC), "r"));
}

/* What io_uring_resize_rings() does to the address space, on kernels that lack it too. */
static char *move_sqes(struct io_uring *uring)
{
	size_t size = uring->sq.ring_entries * sizeof(struct io_uring_sqe);
	char *old = (char *)uring->sq.sqes;

	uring->sq.sqes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, uring->ring_fd,
			      IORING_OFF_SQES);
	CHECK(uring->sq.sqes != MAP_FAILED);
	CHECK(mmap(old, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0) == old);
	return old;
}

static void fork_after_resize(bool without_proc)
{
	int proc = open("/proc", O_PATH | O_CLOEXEC), others;
	struct hbuf_pool *pool = open_pool(HBUF_CREATE, &small);
	struct io_uring uring, unattached;
	struct hbuf_ring *ring;
	char *reused;

	CHECK_EQ(0, io_uring_queue_init(1, &unattached, 0));
	others = own_ring_mappings(proc);
	CHECK_EQ(0, io_uring_queue_init(1, &uring, 0));
	CHECK_EQ(0, hbuf_ring_attach(&ring, pool, &uring, NULL));
	reused = move_sqes(&uring);
	*reused = 'x';
	if (without_proc)
		CHECK_EQ(0, chroot("."));
	CHECK_EQ(0, reap(IN_CHILD({
			 CHECK_EQ('x', *reused);
			 CHECK_EQ(others, own_ring_mappings(proc));
			 io_uring_queue_exit(&uring);
		 })));
}

TEST_F(fds, fork_follows_a_ring_that_has_moved)
{
	EXPECT_EQ(0, reap(IN_CHILD(fork_after_resize(false))));
}

TEST_F(fds, fork_follows_a_ring_that_has_moved_without_proc)
{
	if (geteuid())
		SKIP(return, "chroot() needs root");
	EXPECT_EQ(0, reap(IN_CHILD(fork_after_resize(true))));
}

static atomic_int signals_seen;

static void count_signal(int sig)
{
	signals_seen++;
}

static int wait_for_key(void *pool)
{
	return hbuf_pool_wait(pool, "key", 0, HBUF_FOREVER);
}

TEST_F(fds, wait_for_a_key_file_goes_on_with_sa_restart)
{
	const struct sigaction action = { .sa_handler = count_signal, .sa_flags = SA_RESTART };
	struct hbuf_pool *pool, *waited;
	struct job job;

	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	job_start(&job, wait_for_key, &waited);
	for (int i = 1; i <= 5; i++) {
		job_wait_blocked(&job);
		pthread_kill(job.thread, SIGUSR1);
		AWAIT(signals_seen == i);
	}
	ASSERT_EQ(0, hbuf_pool_open(&pool, "key", HBUF_CREATE, &small));
	ASSERT_EQ(0, job_finish(&job));
	hbuf_pool_close(waited);
	hbuf_pool_close(pool);
}

TEST_HARNESS_MAIN
