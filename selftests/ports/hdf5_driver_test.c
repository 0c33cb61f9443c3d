// SPDX-License-Identifier: MIT
/*
 * The driver for HDF5, beside HDF5's own.
 *
 * Packages: hdf5 hdf5-test
 * Heavy: it loads HDF5
 * Not on arm64: the guest has no HDF5
 */
#include <hbuf_hdf5.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "kernel/io/files_fixture.h"

#define ROWS 600
#define COLUMNS 500
#define BYTES (sizeof(uint32_t) * ROWS * COLUMNS)

enum layout {
	CONTIGUOUS,
	CHUNKED,
	COMPRESSED,
	LAYOUTS
};

static const char *const names[] = { "contiguous", "chunked", "compressed" };

FIXTURE(hdf5)
{
	char directory[PATH_MAX];
	struct hbuf_pool *pool;
	uint32_t *data;
	hid_t fapl;
};

FIXTURE_SETUP(hdf5)
{
	enter_scratch(self->directory);
	self->pool = new_pool(in_guest() || with_server() ? 0 : HBUF_EMBEDDED);
	self->data = alloc_buf(self->pool, BYTES);
	self->fapl = H5Pcreate(H5P_FILE_ACCESS);
	ASSERT_EQ(0, H5Pset_fapl_hbuf(self->fapl, self->pool, NULL));
	H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

FIXTURE_TEARDOWN(hdf5)
{
	H5close();
	hbuf_pool_close(self->pool);
	remove_scratch(self->directory);
}

static hid_t create_file(const char *name, hid_t fapl)
{
	hid_t file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, fapl);

	CHECK(file >= 0);
	return file;
}

static hid_t create_dataset(hid_t file, const char *name, enum layout layout)
{
	hid_t space = H5Screate_simple(2, (hsize_t[]){ ROWS, COLUMNS }, NULL);
	hid_t options = H5Pcreate(H5P_DATASET_CREATE), dataset;

	if (layout != CONTIGUOUS)
		H5Pset_chunk(options, 2, (hsize_t[]){ 171, 133 });
	if (layout == COMPRESSED)
		H5Pset_deflate(options, 1);
	dataset = H5Dcreate2(file, name, H5T_NATIVE_UINT32, space, H5P_DEFAULT, options,
			     H5P_DEFAULT);
	CHECK(dataset >= 0 && !H5Pclose(options) && !H5Sclose(space));
	return dataset;
}

static herr_t write_all(hid_t dataset, const void *data)
{
	return H5Dwrite(dataset, H5T_NATIVE_UINT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, data);
}

static herr_t read_all(hid_t dataset, void *data)
{
	return H5Dread(dataset, H5T_NATIVE_UINT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, data);
}

static void write_patch(hid_t dataset, const void *data, uint64_t *state)
{
	hsize_t start[] = { random_below(state, ROWS), random_below(state, COLUMNS) };
	hsize_t count[] = { 1 + random_below(state, ROWS - start[0]),
			    1 + random_below(state, COLUMNS - start[1]) };
	hid_t in_file = H5Dget_space(dataset), in_memory = H5Screate_simple(2, count, NULL);

	H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
	CHECK_EQ(0, H5Dwrite(dataset, H5T_NATIVE_UINT32, in_memory, in_file, H5P_DEFAULT, data));
	CHECK(!H5Sclose(in_file) && !H5Sclose(in_memory));
}

/* Whole datasets and patches of them, many small objects, and one at the end that is removed. */
static void edit(hid_t file, uint32_t *data, uint64_t state)
{
	char name[32];
	hid_t last;

	for (enum layout layout = 0; layout < LAYOUTS; layout++) {
		bool exists = H5Lexists(file, names[layout], H5P_DEFAULT) > 0;
		hid_t dataset = exists ? H5Dopen2(file, names[layout], H5P_DEFAULT) :
					 create_dataset(file, names[layout], layout);

		fill_pattern(data, BYTES, random_next(&state));
		CHECK(exists || !write_all(dataset, data));
		for (int i = 0; i < 3; i++)
			write_patch(dataset, data, &state);
		CHECK_EQ(0, H5Dclose(dataset));
	}
	for (int i = 0; i < 100; i++) {
		snprintf(name, sizeof(name), "%llx", (unsigned long long)random_next(&state));
		CHECK_EQ(0,
			 H5Gclose(H5Gcreate2(file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)));
	}
	last = create_dataset(file, "last", CONTIGUOUS);
	CHECK(!write_all(last, data) && !H5Dclose(last));
	CHECK_EQ(0, H5Ldelete(file, "last", H5P_DEFAULT));
	CHECK_EQ(0, H5Fclose(file));
}

static int h5diff(void)
{
	return reap(IN_CHILD(execlp("h5diff", "h5diff", "-q", "ours.h5", "stock.h5", NULL),
			     _exit(127)));
}

static off_t size_of(const char *path)
{
	struct stat st;

	CHECK_EQ(0, stat(path, &st));
	return st.st_size;
}

TEST_F(hdf5, its_files_equal_the_stock_drivers_and_each_edits_the_others)
{
	uint64_t seed = random_seed();

	edit(create_file("ours.h5", self->fapl), self->data, seed);
	edit(create_file("stock.h5", H5P_DEFAULT), self->data, seed);
	EXPECT_EQ(0, h5diff());
	EXPECT_LT(size_of("ours.h5"), size_of("stock.h5") + BYTES / 4);

	edit(H5Fopen("stock.h5", H5F_ACC_RDWR, self->fapl), self->data, seed + 1);
	EXPECT_NE(0, h5diff());
	edit(H5Fopen("ours.h5", H5F_ACC_RDWR, H5P_DEFAULT), self->data, seed + 1);
	EXPECT_EQ(0, h5diff());
}

TEST_F(hdf5, it_reads_what_the_stock_driver_reads)
{
	static char expected[BYTES];
	hid_t stock, ours;

	edit(create_file("stock.h5", H5P_DEFAULT), self->data, random_seed());
	stock = H5Fopen("stock.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
	ours = H5Fopen("stock.h5", H5F_ACC_RDONLY, self->fapl);
	for (enum layout layout = 0; layout < LAYOUTS; layout++) {
		ASSERT_EQ(0, read_all(H5Dopen2(stock, names[layout], H5P_DEFAULT), expected));
		ASSERT_EQ(0, read_all(H5Dopen2(ours, names[layout], H5P_DEFAULT), self->data));
		EXPECT_EQ(0, memcmp(expected, self->data, BYTES));
	}
}

TEST_F(hdf5, a_dataset_in_the_pool_is_not_copied_either_way)
{
	hid_t file = create_file("ours.h5", self->fapl);
	hid_t dataset = create_dataset(file, "data", CONTIGUOUS);
	struct hbuf_file_stats stats;
	void *io;

	ASSERT_EQ(0, H5Fget_vfd_handle(file, self->fapl, &io));
	if (!(file_stats(io).uses & HBUF_FILE_USES_DIRECT))
		SKIP(return, "the temporary directory has no direct I/O");
	fill_pattern(self->data, BYTES, 1);
	/* Its length would leave the next one unaligned. */
	ASSERT_EQ(0, write_all(create_dataset(file, "first", CONTIGUOUS), self->data));
	ASSERT_EQ(0, write_all(dataset, self->data));
	memset(self->data, 0, BYTES);
	ASSERT_EQ(0, read_all(dataset, self->data));
	EXPECT_TRUE(has_pattern(self->data, BYTES, 1));
	stats = file_stats(io);
	EXPECT_EQ(3 * (BYTES - BYTES % stats.align), stats.zero_copy);
}

static herr_t match(unsigned int depth, const H5E_error2_t *error, void *wanted)
{
	if (*(char **)wanted && strstr(error->desc, *(char **)wanted))
		*(char **)wanted = NULL;
	return 0;
}

static bool failed_saying(int64_t result, const char *text)
{
	H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, match, &text);
	return result < 0 && !text;
}

TEST_F(hdf5, a_file_is_locked_and_is_one_file_under_two_names)
{
	hid_t file = create_file("ours.h5", self->fapl), again;

	ASSERT_EQ(0, link("ours.h5", "link.h5"));
	create_dataset(file, "unflushed", CHUNKED);
	again = H5Fopen("link.h5", H5F_ACC_RDWR, H5Fget_access_plist(file));
	EXPECT_EQ(1, H5Lexists(again, "unflushed", H5P_DEFAULT));
	EXPECT_TRUE(failed_saying(H5Fopen("ours.h5", H5F_ACC_RDONLY, H5P_DEFAULT), "lock"));

	create_file("stock.h5", H5P_DEFAULT);
	EXPECT_TRUE(failed_saying(H5Fopen("stock.h5", H5F_ACC_RDONLY, self->fapl), "has a lock"));
	EXPECT_TRUE(failed_saying(H5Fopen("none.h5", H5F_ACC_RDONLY, self->fapl), "No file has"));
	EXPECT_TRUE(failed_saying(H5Pset_fapl_hbuf(self->fapl, NULL, NULL), "pool is NULL"));
}

TEST_F(hdf5, it_registers_again_after_the_library_was_closed)
{
	H5close();
	self->fapl = H5Pcreate(H5P_FILE_ACCESS);
	ASSERT_EQ(0, H5Pset_fapl_hbuf(self->fapl, self->pool, NULL));
	EXPECT_EQ(0, H5Fclose(create_file("ours.h5", self->fapl)));
}

TEST_F(hdf5, a_dataset_that_is_left_open_is_saved_after_the_pool_has_closed)
{
	static char bytes[BYTES];
	hid_t file = create_file("ours.h5", self->fapl);

	fill_pattern(self->data, BYTES, 1);
	ASSERT_EQ(0, write_all(create_dataset(file, "data", CHUNKED), self->data));
	ASSERT_EQ(0, H5Fclose(file));
	hbuf_pool_close(self->pool);
	self->pool = NULL;
	H5close();
	file = H5Fopen("ours.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
	ASSERT_EQ(0, read_all(H5Dopen2(file, "data", H5P_DEFAULT), bytes));
	EXPECT_TRUE(has_pattern(bytes, BYTES, 1));
}

static void fill_the_disk(void)
{
	fill_disk();
}

static void limit_the_size(void)
{
	signal(SIGXFSZ, SIG_IGN);
	CHECK_EQ(0, setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1, 1 }));
}

static void forbid_io(void)
{
	forbid_call(SYS_io_uring_enter);
	forbid_call(SYS_pwrite64);
	forbid_call(SYS_pread64);
}

/* In a child, since HDF5 cannot be shut down after a close has failed. */
static void meet_trouble(hid_t fapl, void (*make_trouble)(void), const char *text)
{
	static char data[BYTES];
	hid_t file = create_file("ours.h5", fapl), small = create_file("small.h5", fapl);
	hid_t written = create_dataset(file, "written", CONTIGUOUS);
	hid_t dataset = create_dataset(file, "data", CONTIGUOUS);

	CHECK(!write_all(written, data) && !H5Fflush(file, H5F_SCOPE_LOCAL));
	for (int i = 0; i < 20; i++)
		H5Gclose(H5Gcreate2(small, (char[]){ 'a' + i, 0 }, H5P_DEFAULT, H5P_DEFAULT,
				    H5P_DEFAULT));
	make_trouble();
	CHECK(failed_saying(write_all(dataset, data), text));
	CHECK(make_trouble != forbid_io || failed_saying(read_all(written, data), text));
	CHECK(failed_saying(H5Fflush(small, H5F_SCOPE_LOCAL), text));
	CHECK(failed_saying(H5Fclose(small), text));
}

TEST_F(hdf5, an_error_of_io_reaches_the_caller)
{
	EXPECT_EQ(0, reap(IN_CHILD(meet_trouble(self->fapl, forbid_io, "errno = 1:"))));
	EXPECT_EQ(0, reap(IN_CHILD(meet_trouble(self->fapl, limit_the_size, "too large"))));
}

TEST_F(hdf5, a_full_disk_reaches_the_caller)
{
	if (!in_guest())
		SKIP(return, "only a guest's disk may be filled");
	EXPECT_EQ(0, reap(IN_CHILD(meet_trouble(self->fapl, fill_the_disk, "disk is full"))));
}

TEST_HARNESS_MAIN
