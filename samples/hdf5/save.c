// SPDX-License-Identifier: MIT
/* Writes a buffer of a pool to numbers.h5, and says how much of it was not copied. */
#include <err.h>
#include <hbuf_hdf5.h>
#include <stdio.h>

#define COUNT (1 << 20)

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_error_detail(result));
}

int main(void)
{
	hid_t access = H5Pcreate(H5P_FILE_ACCESS), file, dataset;
	struct hbuf_file_stats stats;
	struct hbuf_pool *pool;
	void *buf, *io;

	check(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, NULL));
	check(hbuf_alloc(pool, COUNT * sizeof(int), &buf));
	for (int i = 0; i < COUNT; i++)
		((int *)buf)[i] = i;

	/* HDF5 prints its own errors. */
	if (H5Pset_fapl_hbuf(access, pool, NULL) < 0)
		return 1;
	file = H5Fcreate("numbers.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
	dataset = H5Dcreate2(file, "numbers", H5T_NATIVE_INT,
			     H5Screate_simple(1, &(hsize_t){ COUNT }, NULL), H5P_DEFAULT,
			     H5P_DEFAULT, H5P_DEFAULT);
	if (H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, buf) < 0 ||
	    H5Fget_vfd_handle(file, access, &io) < 0)
		return 1;
	check(hbuf_file_stat(io, &stats));
	printf("%llu bytes went to the disk with no copy\n", (unsigned long long)stats.zero_copy);

	if (H5Dclose(dataset) < 0 || H5Fclose(file) < 0)
		return 1;
	hbuf_pool_close(pool);
	return 0;
}
