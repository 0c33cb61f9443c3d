/* SPDX-License-Identifier: MIT */
/* Outside the kernel, only tests give the core a file. */
#ifndef HBS_LINUX_FILE_H
#define HBS_LINUX_FILE_H

struct file {
	unsigned long count;
};

static inline struct file *get_file(struct file *file)
{
	file->count++;
	return file;
}

static inline void fput(struct file *file)
{
	file->count--;
}

#endif
