// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Commits one fault as it loads, to show that the debug kernel's checkers are awake. */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/slab.h>

static char *fault = "";
module_param(fault, charp, 0);

static void use_after_free(void)
{
	char *byte = kzalloc(1, GFP_KERNEL), *stale = byte;

	OPTIMIZER_HIDE_VAR(stale);
	kfree(byte);
	if (stale)
		pr_info("read %d\n", READ_ONCE(*stale));
}

static void shift_too_far(void)
{
	int bits = 40;

	OPTIMIZER_HIDE_VAR(bits);
	pr_info("shifted to %d\n", 1 << bits);
}

static void nest(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

static void invert_locks(void)
{
	static DEFINE_MUTEX(one);
	static DEFINE_MUTEX(other);

	nest(&one, &other);
	nest(&other, &one);
}

static void unmap_the_unmapped(void)
{
	struct pci_dev *edu = pci_get_device(0x1234, 0x11e8, NULL);

	if (edu)
		dma_unmap_page(&edu->dev, PAGE_SIZE, PAGE_SIZE, DMA_TO_DEVICE);
	pci_dev_put(edu);
}

/* A stale copy of its address can hide one object, but not all of them. */
static void leak(void)
{
	for (int i = 0; i < 16; i++) {
		void *lost = kzalloc(64, GFP_KERNEL);

		barrier_data(lost);
	}
}

static const struct {
	const char *name;
	void (*commit)(void);
} faults[] = {
	{ "kasan", use_after_free },
	{ "ubsan", shift_too_far },
	{ "lockdep", invert_locks },
	{ "dma", unmap_the_unmapped },
	{ "leak", leak },
};

static int __init faulty_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(faults); i++) {
		if (!strcmp(fault, faults[i].name)) {
			faults[i].commit();
			return 0;
		}
	}
	return -EINVAL;
}
module_init(faulty_init);

static void __exit faulty_exit(void)
{
}
module_exit(faulty_exit);

MODULE_DESCRIPTION("Faults for hbuf's test runner to catch");
MODULE_LICENSE("Dual MIT/GPL");
