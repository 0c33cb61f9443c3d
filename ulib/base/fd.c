// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"

#define NR_STDIO 3

/*
 * Ends share their inode with every eventfd and epoll, so an inode is not enough to
 * know a file by. Ours also carry this as their F_SETSIG signal, which belongs to the
 * open file. They never send it, and no program asks for it: libc reserves it.
 */
#define OUR_SIGNAL 32

struct identity {
	uint64_t ino;
	uint32_t major, minor;
	int signal; /* or a negative errno */
};

/* By descriptor. All of these are under hbl_lock. */
static struct record {
	int *owner;
	struct identity identity;
} * records;
static size_t nr_records;

static int placeholders[NR_STDIO] = { -1, -1, -1 };
static unsigned int placeholder_users;

static int identify(int fd, struct identity *identity)
{
	int signal = fcntl(fd, F_GETSIG);
	struct statx st;

	*identity = (struct identity){ .signal = signal < 0 ? -errno : signal };
	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &st))
		return -errno;
	identity->ino = st.stx_ino;
	identity->major = st.stx_dev_major;
	identity->minor = st.stx_dev_minor;
	return 0;
}

/* Where a sandbox refuses to say, the file is taken to be the same. */
static bool is_same_file(int fd, const struct identity *then)
{
	struct identity now;
	int ret = identify(fd, &now);

	if (ret)
		return ret != -EBADF;
	return now.ino == then->ino && now.major == then->major && now.minor == then->minor &&
	       (now.signal == then->signal || (now.signal < 0 && now.signal != -EBADF));
}

static void disown(struct record *record)
{
	if (record->owner)
		__atomic_store_n(record->owner, -1, __ATOMIC_RELAXED);
	record->owner = NULL;
}

static bool make_room(int fd)
{
	size_t count = 2 * (size_t)fd + 1;
	struct record *more;

	if (fd < nr_records)
		return true;
	more = reallocarray(records, count, sizeof(*more));
	if (!more)
		return false;
	memset(more + nr_records, 0, (count - nr_records) * sizeof(*more));
	records = more;
	nr_records = count;
	return true;
}

static int record_fd(int *owner, int fd)
{
	HBL_NO_CANCEL;

	if (!make_room(fd)) {
		close(fd);
		*owner = -1;
		return -ENOMEM;
	}
	/* If the number has an owner, the program must have closed that file. */
	disown(&records[fd]);
	records[fd].owner = owner;
	identify(fd, &records[fd].identity);
	__atomic_store_n(owner, fd, __ATOMIC_RELEASE);
	return 0;
}

/* Gives @owner a file that we have just opened, or else closes it. Passes on an error in @fd. */
int hbl_fd_keep(int *owner, int fd)
{
	if (fd < 0)
		return fd;
	fcntl(fd, F_SETSIG, OUR_SIGNAL);
	return record_fd(owner, fd);
}

/* The file may be the program's too, and so is not marked. */
int hbl_fd_keep_copy(int *owner, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, NR_STDIO);

	return copy < 0 ? -errno : record_fd(owner, copy);
}

/* Whether @owner, which may be -1, still holds the file that it was given. */
bool hbl_fd_verify(int *owner)
{
	if (*owner >= 0 && !is_same_file(*owner, &records[*owner].identity))
		disown(&records[*owner]);
	return *owner >= 0;
}

/* Sets @owner to -1. Returns the descriptor, for the caller to close; or -1. */
int hbl_fd_release(int *owner)
{
	int fd = hbl_fd_verify(owner) ? *owner : -1;

	if (fd >= 0)
		disown(&records[fd]);
	return fd;
}

void hbl_fd_close(int *owner)
{
	HBL_NO_CANCEL;
	int fd = hbl_fd_release(owner);

	if (fd >= 0)
		close(fd);
}

/* Moves the file of @with to @fd, whose owner, if it has one, keeps it. */
void hbl_fd_replace(int fd, int with)
{
	HBL_NO_CANCEL;
	bool ours = fd < nr_records && records[fd].owner && hbl_fd_verify(records[fd].owner);

	dup3(with, fd, O_CLOEXEC);
	close(with);
	if (ours) {
		fcntl(fd, F_SETSIG, OUR_SIGNAL);
		identify(fd, &records[fd].identity);
	}
}

/* A placeholder does not count, since the thread that opened it may close it at any time. */
static bool stdio_is_open(void)
{
	for (int fd = 0; fd < NR_STDIO; fd++) {
		int flags = fcntl(fd, F_GETFL);

		if (flags < 0 || (flags & O_PATH))
			return false;
	}
	return true;
}

/*
 * Moving a descriptor up afterwards would leave a moment in which another thread's
 * print could reach it. A placeholder fails a read or a write with EBADF, as if closed.
 */
struct hbl_stdio_guard hbl_reserve_stdio(void)
{
	struct hbl_stdio_guard guard = { .cancel_state = hbl_disable_cancel() };

	hbl_watch_forks();
	guard.reserved = !stdio_is_open();
	if (!guard.reserved)
		return guard;

	pthread_mutex_lock(&hbl_lock);
	placeholder_users++;
	for (int fd = 0; fd < NR_STDIO; fd++) {
		int placeholder = fcntl(fd, F_GETFD) < 0 ? open("/", O_PATH | O_CLOEXEC) : -1;

		if (placeholder >= NR_STDIO)
			close(placeholder);
		else if (placeholder >= 0)
			record_fd(&placeholders[placeholder], placeholder);
	}
	pthread_mutex_unlock(&hbl_lock);
	return guard;
}

static void close_placeholders(void)
{
	for (int fd = 0; fd < NR_STDIO; fd++)
		hbl_fd_close(&placeholders[fd]);
}

void hbl_unreserve_stdio(const struct hbl_stdio_guard *guard)
{
	if (guard->reserved) {
		pthread_mutex_lock(&hbl_lock);
		if (!--placeholder_users)
			close_placeholders();
		pthread_mutex_unlock(&hbl_lock);
	}
	hbl_restore_cancel(&guard->cancel_state);
}

/* In the child, which lacks the threads that were making descriptors. */
void hbl_fds_forked(void)
{
	placeholder_users = 0;
	close_placeholders();
}
