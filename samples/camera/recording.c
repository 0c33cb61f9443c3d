// SPDX-License-Identifier: MIT
/*
 * Frames are appended: their numbers cannot give their places, since a new pool
 * counts from 1 again. After any role's death, a frame may come a second time, whether or
 * not it has been written. So a small file beside the video notes where the last belongs.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "camera.h"

struct note {
	uint64_t number;
	uint64_t captured;
	int64_t place;
};

static int open_or_create(const char *path, const char *suffix)
{
	char name[PATH_MAX + 8];
	int fd;

	snprintf(name, sizeof(name), "%s%s", path, suffix);
	fd = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (fd < 0)
		err(1, "%s", name);
	return fd;
}

struct recording recording_open(const char *path)
{
	int video = open_or_create(path, "");

	if (flock(video, LOCK_EX | LOCK_NB))
		err(1, "%s: cannot lock it; is another recorder running?", path);
	return (struct recording){ path, video, open_or_create(path, ".last") };
}

/* A short write gives no reason, but the next try does. */
static void write_at(const struct recording *recording, int fd, const void *data, size_t len,
		     off_t place)
{
	for (size_t done = 0; done < len;) {
		ssize_t ret = pwrite(fd, data + done, len - done, place + done);

		if (ret < 0)
			err(1, "%s", recording->path);
		done += ret;
	}
}

static off_t place_of(const struct recording *recording, uint64_t number, uint64_t captured)
{
	off_t end = lseek(recording->video, 0, SEEK_END);
	struct note last;

	if (end < 0)
		err(1, "%s", recording->path);
	if (pread(recording->note, &last, sizeof(last), 0) == sizeof(last) &&
	    last.number == number && last.captured == captured && last.place <= end)
		return last.place;
	/* Part of a frame would put all that follows out of step. */
	return end - end % FRAME_SIZE;
}

void recording_add(const struct recording *recording, uint64_t number,
		   const struct picture *picture)
{
	uint64_t captured = picture->frame.captured;
	struct note note = { number, captured, place_of(recording, number, captured) };

	write_at(recording, recording->note, &note, sizeof(note), 0);
	write_at(recording, recording->video, picture->pixels, FRAME_SIZE, note.place);
}

void recording_close(const struct recording *recording)
{
	if (close(recording->note) || close(recording->video))
		err(1, "%s", recording->path);
}
