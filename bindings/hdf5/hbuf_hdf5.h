/* SPDX-License-Identifier: MIT */
/* A virtual file driver for HDF5, over hbuf's files. Link with "pkg-config --libs hbuf-hdf5". */
#ifndef HBUF_HDF5_H
#define HBUF_HDF5_H

#include <hbuf.h>
#include <hdf5.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * H5Pset_fapl_hbuf() - have HDF5 read and write files with hbuf_file_read() and hbuf_file_write()
 * @fapl: a file access property list. Unless it has an alignment already, objects of 64 KiB or
 *	more are aligned for direct I/O.
 * @pool: a client, whose buffers then go to the disk with no copy. It must be open
 *	whenever a file is opened.
 * @params: as for hbuf_file_open(), or NULL
 *
 * H5Fget_vfd_handle() gives such a file's struct hbuf_file, for hbuf_file_stat() or hbuf_file_fd().
 *
 * Return: 0, or a negative number with the cause on HDF5's error stack.
 */
herr_t H5Pset_fapl_hbuf(hid_t fapl, struct hbuf_pool *pool, const struct hbuf_file_params *params);

#ifdef __cplusplus
}
#endif

#endif
