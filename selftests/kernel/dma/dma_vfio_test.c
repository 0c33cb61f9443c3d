// SPDX-License-Identifier: MIT
/*
 * A driver in userspace: VFIO maps a pool by its addresses in this process, and
 * QEMU's edu device fills a buffer.
 *
 * Machines: iommu
 */
#include <endian.h>
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <sys/ioctl.h>

#include "helpers/devices.h"
#include "kselftest_harness.h"

#define SEGMENT MiB(2)
#define SEGMENTS 2
#define IOVA MiB(64)
#define LEN 4000

#define EDU_DMA_REGISTERS 0x80
#define EDU_MEMORY 0x40000
#define EDU_START 1
#define EDU_TO_RAM 2

struct edu_dma {
	uint64_t source, target, count, command;
};

/* Returns the group, which it has put in @container. */
static int open_group(int container)
{
	char link[PATH_MAX] = "", path[PATH_MAX];
	int group;

	CHECK(readlink(EDU_SYSFS "/iommu_group", link, sizeof(link) - 1) > 0);
	snprintf(path, sizeof(path), "/dev/vfio/%s", basename(link));
	group = open_device(path);
	CHECK_EQ(0, try_ioctl(group, VFIO_GROUP_SET_CONTAINER, &container));
	CHECK_EQ(0, ioctl(container, VFIO_SET_IOMMU, VFIO_TYPE1v2_IOMMU));
	return group;
}

static struct vfio_region_info region_of(int device, uint32_t index)
{
	struct vfio_region_info region = { .argsz = sizeof(region), .index = index };

	CHECK_EQ(0, try_ioctl(device, VFIO_DEVICE_GET_REGION_INFO, &region));
	return region;
}

static volatile struct edu_dma *open_edu(int group)
{
	int device = try_ioctl(group, VFIO_GROUP_GET_DEVICE_FD, EDU_ADDRESS);
	uint16_t command = htole16(PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
	struct vfio_region_info bar = region_of(device, VFIO_PCI_BAR0_REGION_INDEX);
	void *registers;

	CHECK_EQ(2, pwrite(device, &command, 2,
			   region_of(device, VFIO_PCI_CONFIG_REGION_INDEX).offset + PCI_COMMAND));
	registers = mmap(NULL, bar.size, PROT_READ | PROT_WRITE, MAP_SHARED, device, bar.offset);
	CHECK(registers != MAP_FAILED);
	return registers + EDU_DMA_REGISTERS;
}

static void transfer(volatile struct edu_dma *edu, uint64_t source, uint64_t target)
{
	edu->source = source;
	edu->target = target;
	edu->count = LEN;
	atomic_thread_fence(memory_order_seq_cst);
	edu->command = EDU_START | (source == EDU_MEMORY ? EDU_TO_RAM : 0);
	AWAIT(!(edu->command & EDU_START));
}

FIXTURE(vfio){};

FIXTURE_VARIANT(vfio)
{
	struct hbuf_pool_params params;
};

FIXTURE_VARIANT_ADD(vfio, pages){ { .size = SEGMENTS * SEGMENT, .segment_size = SEGMENT } };
FIXTURE_VARIANT_ADD(vfio, contig){
	{ .size = SEGMENTS * SEGMENT, .segment_size = SEGMENT, .provider = "contig" }
};

FIXTURE_SETUP(vfio)
{
	NEED_GUEST();
	modprobe("vfio_iommu_type1", "");
	modprobe("vfio_pci", "");
	write_text(EDU_SYSFS "/driver_override", "vfio-pci");
	write_text("/sys/bus/pci/drivers/vfio-pci/bind", EDU_ADDRESS);
}

FIXTURE_TEARDOWN_PARENT(vfio)
{
	if (!in_guest())
		return;
	write_text("/sys/bus/pci/drivers/vfio-pci/unbind", EDU_ADDRESS);
	write_text(EDU_SYSFS "/driver_override", "\n");
}

TEST_F_TIMEOUT(vfio, edu_fills_a_buffer, 120)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE, &variant->params);
	int container = open_device("/dev/vfio/vfio");
	volatile struct edu_dma *edu = open_edu(open_group(container));
	struct hbuf_segment segments[SEGMENTS];
	char *base, *from, *to;
	hbuf_handle handle;

	ASSERT_EQ(SEGMENTS, hbuf_pool_segments(pool, segments, SEGMENTS));
	base = segments[0].addr;
	for (int i = 0; i < SEGMENTS; i++) {
		struct vfio_iommu_type1_dma_map map = {
			.argsz = sizeof(map),
			.flags = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE,
			.vaddr = (uintptr_t)segments[i].addr,
			.iova = IOVA + ((char *)segments[i].addr - base),
			.size = segments[i].size,
		};

		ASSERT_EQ(0, try_ioctl(container, VFIO_IOMMU_MAP_DMA, &map));
	}

	/* One in each segment. */
	from = alloc_buf(pool, SEGMENT);
	fill_pattern(from, LEN, 1);
	handle = publish_pattern(pool, LEN, 2);
	to = data_of(pool, handle);
	transfer(edu, IOVA + (from - base), EDU_MEMORY);
	transfer(edu, EDU_MEMORY, IOVA + (to - base));
	EXPECT_EQ(0, reap(IN_CHILD(CHECK(has_pattern(data_of(pool, handle), LEN, 1)))));
}

TEST_HARNESS_MAIN
