// SPDX-License-Identifier: MIT
/* HDF5's driver interface, over struct hbuf_file. The files are those of HDF5's default driver. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hbuf_hdf5.h"

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

/* HDF5 copies a smaller dataset through a sieve of its own, so aligning that would gain nothing. */
#define ALIGN_FROM (64 << 10)
#define ALIGNMENT 4096

#define MAX_ADDRESS ((haddr_t)1 << 62)

/* HDF5 leaves the numbers from 256 to 511 to drivers that are not registered with it. */
#define DRIVER_NUMBER 488

struct settings {
	struct hbuf_pool *pool;
	struct hbuf_file_params params;
};

/**
 * struct file - an open file. HDF5 makes one call at a time on it.
 * @base: for HDF5
 * @settings: what it was opened with
 * @io: does the work
 * @identity: tells whether two are the same file
 * @allocated: the end of the space that HDF5 has given out
 * @size: the end of the file
 */
struct file {
	H5FD_t base;
	struct settings settings;
	struct hbuf_file *io;
	struct stat identity;
	haddr_t allocated;
	haddr_t size;
};

static hid_t driver_id = H5I_INVALID_HID;

/* Passes on 0. For an error of the library's, sets errno as HDF5's own drivers leave it. */
static herr_t report(int err, const char *function, int line, hid_t kind, const char *what)
{
	if (!err)
		return 0;
	H5Epush2(H5E_DEFAULT, __FILE__, function, line, H5E_ERR_CLS, H5E_VFL, kind,
		 "%s, errno = %d: %s", what, -err, hbuf_file_strerror(err));
	errno = -err;
	return -1;
}

#define REPORT(err, kind, what) report(err, __func__, __LINE__, kind, what)

static void *copy_settings(const void *settings)
{
	struct settings *copy = malloc(sizeof(*copy));

	return copy ? memcpy(copy, settings, sizeof(*copy)) : NULL;
}

static herr_t free_settings(void *settings)
{
	free(settings);
	return 0;
}

static void *get_settings(H5FD_t *base)
{
	return copy_settings(&((struct file *)base)->settings);
}

static int open_io(struct file *file, const char *name, unsigned int flags)
{
	int oflags = (flags & H5F_ACC_RDWR ? O_RDWR : O_RDONLY) |
		     (flags & H5F_ACC_CREAT ? O_CREAT : 0) | (flags & H5F_ACC_EXCL ? O_EXCL : 0) |
		     (flags & H5F_ACC_TRUNC ? O_TRUNC : 0);
	int ret = hbuf_file_open(&file->io, file->settings.pool, name, oflags,
				 &file->settings.params);

	if (ret)
		return ret;
	if (fstat(hbuf_file_fd(file->io), &file->identity)) {
		ret = -errno;
		hbuf_file_close(file->io);
	}
	file->size = file->identity.st_size;
	return ret;
}

static H5FD_t *open_file(const char *name, unsigned int flags, hid_t fapl, haddr_t max_address)
{
	const struct settings *settings = H5Pget_driver_info(fapl);
	struct file *file = calloc(1, sizeof(*file));
	int ret = !settings ? -EINVAL : !file ? -ENOMEM : 0;

	if (!ret) {
		file->settings = *settings;
		ret = open_io(file, name, flags);
	}
	if (!ret)
		return &file->base;
	free(file);
	REPORT(ret, H5E_CANTOPENFILE, "cannot open the file");
	return NULL;
}

static herr_t close_file(H5FD_t *base)
{
	struct file *file = (struct file *)base;
	int ret = hbuf_file_close(file->io);

	free(file);
	return REPORT(ret, H5E_CANTCLOSEFILE, "cannot write the last of the file");
}

static int compare_files(const H5FD_t *first, const H5FD_t *second)
{
	const struct stat *a = &((const struct file *)first)->identity;
	const struct stat *b = &((const struct file *)second)->identity;

	if (a->st_dev != b->st_dev)
		return a->st_dev < b->st_dev ? -1 : 1;
	return (a->st_ino > b->st_ino) - (a->st_ino < b->st_ino);
}

/* There is no SWMR, whose readers would miss changes to what the sieve holds. */
static herr_t query_features(const H5FD_t *base, unsigned long *features)
{
	*features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA |
		    H5FD_FEAT_DATA_SIEVE | H5FD_FEAT_AGGREGATE_SMALLDATA |
		    H5FD_FEAT_DEFAULT_VFD_COMPATIBLE;
	return 0;
}

static haddr_t get_allocated(const H5FD_t *base, H5FD_mem_t type)
{
	return ((const struct file *)base)->allocated;
}

static herr_t set_allocated(H5FD_t *base, H5FD_mem_t type, haddr_t address)
{
	((struct file *)base)->allocated = address;
	return 0;
}

static haddr_t get_size(const H5FD_t *base, H5FD_mem_t type)
{
	return ((const struct file *)base)->size;
}

static herr_t get_handle(H5FD_t *base, hid_t fapl, void **handle)
{
	*handle = ((struct file *)base)->io;
	return 0;
}

/*
 * While any object in a file is open, H5Fclose() leaves the last writes until the program ends.
 * The pool has been closed by then, and to fail would lose the file.
 */
static ssize_t transfer(struct hbuf_file *io, void *buf, size_t len, haddr_t address, bool write)
{
	ssize_t ret = write ? hbuf_file_write(io, buf, len, address) :
			      hbuf_file_read(io, buf, len, address);

	if (ret != -EBADF)
		return ret;
	ret = hbuf_file_flush(io, 0, 0, 0);
	if (ret)
		return ret;
	ret = write ? pwrite(hbuf_file_fd(io), buf, len, address) :
		      pread(hbuf_file_fd(io), buf, len, address);
	return ret < 0 ? -errno : ret;
}

/* Space that was given out and never written reads as zeros. */
static herr_t read_range(H5FD_t *base, H5FD_mem_t type, hid_t dxpl, haddr_t address, size_t size,
			 void *buf)
{
	for (size_t done = 0; done < size;) {
		ssize_t ret = transfer(((struct file *)base)->io, (char *)buf + done, size - done,
				       address + done, false);

		if (ret < 0)
			return REPORT(ret, H5E_READERROR, "cannot read the file");
		if (!ret) {
			memset((char *)buf + done, 0, size - done);
			break;
		}
		done += ret;
	}
	return 0;
}

static herr_t write_range(H5FD_t *base, H5FD_mem_t type, hid_t dxpl, haddr_t address, size_t size,
			  const void *buf)
{
	struct file *file = (struct file *)base;

	for (size_t done = 0; done < size;) {
		ssize_t ret = transfer(file->io, (char *)buf + done, size - done, address + done,
				       true);

		if (ret < 0)
			return REPORT(ret, H5E_WRITEERROR, "cannot write the file");
		done += ret;
		file->size = MAX(file->size, address + done);
	}
	return 0;
}

static herr_t flush_file(H5FD_t *base, hid_t dxpl, hbool_t closing)
{
	return REPORT(hbuf_file_flush(((struct file *)base)->io, 0, 0, 0), H5E_WRITEERROR,
		      "cannot write the file");
}

static herr_t truncate_file(H5FD_t *base, hid_t dxpl, hbool_t closing)
{
	struct file *file = (struct file *)base;
	int ret = file->size == file->allocated ? 0 : hbuf_file_truncate(file->io, file->allocated);

	if (!ret)
		file->size = file->allocated;
	return REPORT(ret, H5E_WRITEERROR, "cannot set the file's length");
}

/* Like the default driver, this does without locks on a file system that has none. */
static herr_t change_lock(H5FD_t *base, int operation)
{
	int ret = hbuf_file_lock(((struct file *)base)->io, operation);

	return REPORT(ret == -ENOSYS ? 0 : ret, H5E_CANTLOCK, "cannot change the file's lock");
}

static herr_t lock_file(H5FD_t *base, hbool_t writing)
{
	return change_lock(base, (writing ? LOCK_EX : LOCK_SH) | LOCK_NB);
}

static herr_t unlock_file(H5FD_t *base)
{
	return change_lock(base, LOCK_UN);
}

/* After H5close(), the same number may name another driver. */
static herr_t forget_id(void)
{
	driver_id = H5I_INVALID_HID;
	return 0;
}

static const H5FD_class_t driver = {
#if H5_VERSION_GE(1, 13, 2)
	.version = H5FD_CLASS_VERSION,
	.value = DRIVER_NUMBER,
#endif
	.name = "hbuf",
	.maxaddr = MAX_ADDRESS,
	.fc_degree = H5F_CLOSE_WEAK,
	.terminate = forget_id,
	.fapl_size = sizeof(struct settings),
	.fapl_get = get_settings,
	.fapl_copy = copy_settings,
	.fapl_free = free_settings,
	.open = open_file,
	.close = close_file,
	.cmp = compare_files,
	.query = query_features,
	.get_eoa = get_allocated,
	.set_eoa = set_allocated,
	.get_eof = get_size,
	.get_handle = get_handle,
	.read = read_range,
	.write = write_range,
	.flush = flush_file,
	.truncate = truncate_file,
	.lock = lock_file,
	.unlock = unlock_file,
	.fl_map = H5FD_FLMAP_DICHOTOMY,
};

static hid_t register_once(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	hid_t id;

	pthread_mutex_lock(&lock);
	if (driver_id < 0)
		driver_id = H5FDregister(&driver);
	id = driver_id;
	pthread_mutex_unlock(&lock);
	return id;
}

herr_t H5Pset_fapl_hbuf(hid_t fapl, struct hbuf_pool *pool, const struct hbuf_file_params *params)
{
	struct settings settings = { .pool = pool };
	hsize_t threshold, alignment;
	hid_t id = register_once();

	if (id < 0 || H5Pget_alignment(fapl, &threshold, &alignment) < 0)
		return -1;
	if (!pool) {
		H5Epush2(H5E_DEFAULT, __FILE__, __func__, __LINE__, H5E_ERR_CLS, H5E_ARGS,
			 H5E_BADVALUE, "the pool is NULL; one from HBUF_EMBEDDED will do");
		return -1;
	}
	if (params)
		settings.params = *params;
	if (alignment == 1 &&
	    H5Pset_alignment(fapl, ALIGN_FROM, MAX(settings.params.align, ALIGNMENT)) < 0)
		return -1;
	return H5Pset_driver(fapl, id, &settings);
}
