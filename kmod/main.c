// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Loading and unloading. Of the folders here, file/ calls dma/, and both call memory/. */
#include <linux/module.h>

#include "dma/dma.h"
#include "file/files.h"
#include "memory/shmem.h"
#include "memory/user.h"

static int __init hbuf_init(void)
{
	int ret;

	hbuf_users_init();
	ret = hbuf_import_init() ?: hbuf_shmem_init();
	if (ret)
		return ret;
	ret = hbuf_dma_init();
	if (ret)
		goto exit_shmem;
	ret = hbuf_device_register();
	if (!ret)
		return 0;

	hbuf_dma_exit();
exit_shmem:
	hbuf_shmem_exit();
	return ret;
}
module_init(hbuf_init);

static void __exit hbuf_exit(void)
{
	hbuf_device_unregister();
	hbuf_dma_exit();
	hbuf_shmem_exit();
}
module_exit(hbuf_exit);

MODULE_DESCRIPTION("Zero-copy buffers for processes and devices");
MODULE_LICENSE("Dual MIT/GPL");
