// SPDX-License-Identifier: MIT
/* Usage: hdf5 DIRECTORY. One dataset in a pool's buffer, by hbuf's driver and by HDF5's default. */
#include <fcntl.h>
#include <hbuf_hdf5.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define SIZE MiB(64)

#define MUST_H5(call) MUST((call) < 0 ? -EIO : 0)

static struct driver {
	const char *path;
	hid_t fapl;
} ours = { .path = "ours.h5" }, stock = { .path = "stock.h5" };

static void *data;
static hsize_t chunk;
static bool to_disk;

static void write_file(const struct driver *driver)
{
	hid_t file = H5Fcreate(driver->path, H5F_ACC_TRUNC, H5P_DEFAULT, driver->fapl);
	hid_t space = H5Screate_simple(1, &(hsize_t){ SIZE }, NULL);
	hid_t options = H5Pcreate(H5P_DATASET_CREATE), dataset;
	int fd = open(driver->path, O_RDONLY);

	MUST_H5(chunk ? H5Pset_chunk(options, 1, &chunk) : 0);
	dataset = H5Dcreate2(file, "d", H5T_NATIVE_UCHAR, space, H5P_DEFAULT, options, H5P_DEFAULT);
	MUST_H5(H5Dwrite(dataset, H5T_NATIVE_UCHAR, H5S_ALL, H5S_ALL, H5P_DEFAULT, data));
	MUST_H5(H5Dclose(dataset) | H5Pclose(options) | H5Sclose(space) | H5Fclose(file));
	MUST_SYS(to_disk ? fdatasync(fd) : 0);
	close(fd);
}

static void read_file(const struct driver *driver)
{
	hid_t file = H5Fopen(driver->path, H5F_ACC_RDONLY, driver->fapl);
	hid_t dataset = H5Dopen2(file, "d", H5P_DEFAULT);

	MUST_H5(H5Dread(dataset, H5T_NATIVE_UCHAR, H5S_ALL, H5S_ALL, H5P_DEFAULT, data));
	MUST_H5(H5Dclose(dataset) | H5Fclose(file));
}

static void write_ours(unsigned long count)
{
	write_file(&ours);
}

static void write_stock(unsigned long count)
{
	write_file(&stock);
}

static void read_ours(unsigned long count)
{
	read_file(&ours);
}

static void read_stock(unsigned long count)
{
	read_file(&stock);
}

static void remove_files(void)
{
	unlink(ours.path);
	unlink(stock.path);
}

static void empty_cache(void)
{
	int fd = open(stock.path, O_RDONLY);

	MUST(-posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	close(fd);
}

static void measure_writes(const char *name, hsize_t chunk_size, bool sync)
{
	chunk = chunk_size;
	to_disk = sync;
	BENCH(name, write_ours, "sec2", write_stock, 1, .before_ours = remove_files,
	      .before_peer = remove_files);
}

int main(int argc, char **argv)
{
	const struct hbuf_pool_params params = { .size = SIZE };
	struct hbuf_pool *pool;

	if (!bench_wanted("hdf5"))
		return 0;
	MUST_SYS(chdir(argv[1]));
	MUST(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, &params));
	MUST(hbuf_alloc(pool, SIZE, &data));
	memset(data, 1, SIZE);
	ours.fapl = H5Pcreate(H5P_FILE_ACCESS);
	stock.fapl = H5P_DEFAULT;
	MUST_H5(H5Pset_fapl_hbuf(ours.fapl, pool, NULL));
	bench_turns = 15;

	measure_writes("hdf5_write", 0, true);
	measure_writes("hdf5_write_chunked", MiB(4), true);
	measure_writes("hdf5_write_small_chunks", KiB(16), true);
	measure_writes("hdf5_write_unsynced", 0, false);
	to_disk = true;
	write_file(&ours);
	write_file(&stock);
	BENCH("hdf5_read", read_ours, "sec2", read_stock, 1, .before_peer = empty_cache);
	BENCH("hdf5_read_cached", read_ours, "sec2", read_stock, .count = 1);
	remove_files();
	return 0;
}
