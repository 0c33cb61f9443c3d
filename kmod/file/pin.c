// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The one call for drivers that takes a descriptor. The others are in dma/dma.c. */
#include <linux/file.h>

#include "dma/dma.h"
#include "file/files.h"

/**
 * hbuf_pin() - keep a buffer for a device, and map it if its segment is not yet
 * @dma: the device
 * @fd: a client's descriptor in the calling process
 * @handle: a buffer to which that client has a reference
 * @dir: any but DMA_TO_DEVICE needs a writable client
 *
 * The pin outlasts the reference, the client and its process.
 *
 * Context: the process that has @fd; may sleep.
 * Return: the pin, or an ERR_PTR(): -EBADF if @fd is no client, -ERANGE if the
 * memory might be bounced for the device, -EDOM if that is not coherent
 * and the buffer shares a cache line; the rest as in <uapi/linux/hbuf.h>.
 */
struct hbuf_pin *hbuf_pin(struct hbuf_dma *dma, int fd, u64 handle, enum dma_data_direction dir)
{
	struct hbk_client *client;
	struct hbuf_pin *pin;
	struct file *file;

	if (!valid_dma_direction(dir))
		return ERR_PTR(-EINVAL);
	file = fget(fd);
	if (!file)
		return ERR_PTR(-EBADF);
	client = hbuf_client_borrow(file);
	if (IS_ERR(client)) {
		pin = ERR_CAST(client);
	} else {
		pin = hbuf_pin_for(dma, client, handle, dir);
		hbuf_client_return(file);
	}
	fput(file);
	return pin;
}
EXPORT_SYMBOL_GPL(hbuf_pin);
