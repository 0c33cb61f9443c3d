// SPDX-License-Identifier: MIT
/* Pins <hbuf.h>, for libhbuf.so.1. */
#include "helpers/layout.h"
#include "kselftest_harness.h"

#define BY_WORD(narrow, wide) (sizeof(void *) == 4 ? (narrow) : (wide))

TEST(constants)
{
	VALUE(HBUF_NOWAIT, 0x0);
	VALUE(HBUF_FOREVER, UINT64_MAX);
	VALUE(HBUF_CREATE, 0x1);
	VALUE(HBUF_EXCL, 0x2);
	VALUE(HBUF_RDONLY, 0x4);
	VALUE(HBUF_EMBEDDED, 0x8);
	VALUE(HBUF_TYPES, 16);
	VALUE(HBUF_MEMORY_NODE, 0x1);
	VALUE(HBUF_MEMORY_DMA32, 0x2);
	VALUE(HBUF_ARENAS_ONE, 0);
	VALUE(HBUF_ARENAS_SPLIT, 1);
	VALUE(HBUF_ARENAS_EACH, 2);
	VALUE(HBUF_CLOSE_FORCE, 0);
	VALUE(HBUF_CLOSE_REFUSE, 1);
	VALUE(HBUF_CLOSE_DEFER, 2);
	VALUE(HBUF_FEATURE_SHARED, 0x1);
	VALUE(HBUF_FEATURE_POLL, 0x2);
	VALUE(HBUF_FEATURE_URING, 0x4);
	VALUE(HBUF_FEATURE_PINNED, 0x8);
	VALUE(HBUF_FEATURE_GROW, 0x10);
	VALUE(HBUF_FEATURE_FIXED_IO, 0x20);
	VALUE(HBUF_FEATURE_EXPORT, 0x40);
	VALUE(HBUF_FEATURE_DMA, 0x80);
	VALUE(HBUF_FEATURE_CONTIG, 0x100);
	VALUE(HBUF_FEATURE_NODE, 0x200);
	VALUE(HBUF_FEATURE_DMA32, 0x400);
	VALUE(HBUF_FEATURE_IMPORT, 0x800);
	VALUE(HBUF_ALLOC_ZERO, 0x1);
	VALUE(HBUF_ALLOC_NOTIFY, 0x2);
	VALUE(HBUF_EXPORT_WRITE, 0x1);
	VALUE(HBUF_SEND, 0x1);
	VALUE(HBUF_RECV, 0x2);
	VALUE(HBUF_STAY, 0x4);
	VALUE(HBUF_CRASHES, 0x8);
	VALUE(HBUF_CALL, 0x10);
	VALUE(HBUF_CHAN_REDELIVER, 0x1);
	VALUE(HBUF_CHAN_BROADCAST, 0x2);
	VALUE(HBUF_CHAN_DROP, 0x4);
	VALUE(HBUF_CHAN_READERS_BLOCK, 0x8);
	VALUE(HBUF_CHAN_READERS_SEND, 0x10);
	VALUE(HBUF_CHAN_FAST, 0x20);
	VALUE(HBUF_BATCH_MAX, 2048);
	VALUE(HBUF_MSG_KEEP, 0x1);
	VALUE(HBUF_MSG_LEND, 0x2);
	VALUE(HBUF_QUEUE_BLOCK, 0x1);
	VALUE(HBUF_CALLS_MAX, 4096);
	VALUE(HBUF_ATTACHMENTS_MAX, 1024);
	VALUE(HBUF_BUFFER_POOL, 0);
	VALUE(HBUF_BUFFER_DMABUF, 1);
	VALUE(HBUF_BUFFER_FENCE, 2);
	VALUE(HBUF_IMPORT_READERS, 0x1);
	VALUE(HBUF_FRAME_TYPE[sizeof("hbuf.Frame/") - 1], '1');
	VALUE(HBUF_FRAME_PLANES, 4);
	VALUE(HBUF_NO_TIME, UINT64_MAX);
	VALUE(HBUF_FOURCC('N', 'V', '1', '2'), 0x3231564e);
	VALUE(HBUF_TABLE_BUFFERS, 0x1);
	VALUE(HBUF_TABLE_SINGLE_THREAD, 0x2);
	VALUE(HBUF_INSERT_PERSIST, 0x1);
	VALUE(HBUF_INSERT_CYCLIC, 0x2);
	VALUE(HBUF_INSERT_DIRECT, 0x4);
	VALUE(HBUF_KEYVAL_COPY, 0x1);
	VALUE(HBUF_EVENT_SPACE, 1);
	VALUE(HBUF_EVENT_RETURNED, 2);
	VALUE(HBUF_EVENT_ATTR_DELETED, 3);
	VALUE(HBUF_EVENT_KEYVAL_DESTROYED, 4);
	VALUE(HBUF_BATCH_STOP, 0x1);
	VALUE(HBUF_RING_SLOTS, 0x1);
	VALUE(HBUF_FILE_NO_ACCUMULATOR, 0x1);
	VALUE(HBUF_FILE_NO_SIEVE, 0x2);
	VALUE(HBUF_FILE_SYNC, 0x1);
	VALUE(HBUF_FILE_USES_DIRECT, 0x1);
	VALUE(HBUF_FILE_USES_URING, 0x2);
	VALUE(HBUF_FILE_USES_FIXED, 0x4);
	VALUE(HBUF_CLIENT_RDONLY, 0x1);
	VALUE(HBUF_CLIENT_DEAD, 0x2);
	VALUE(HBUF_CLIENT_EXITED, 0x4);
	VALUE(HBUF_QUEUE_SHARED, 0);
	VALUE(HBUF_QUEUE_UNNAMED, 1);
	VALUE(HBUF_QUEUE_NAMED, 2);
	VALUE(HBUF_QUEUE_HISTORY, 3);
	VALUE(HBUF_REPORT_NAMELESS, 0x1);
	VALUE(HBUF_REPORT_STARVED, 0x2);
}

TEST(layouts)
{
	LAYOUT(hbuf_pool_params, 296, AT(size, 0), AT(max_size, 8), AT(segment_size, 16),
	       AT(quota, 24), AT(reader_quota, 32), AT(align, 40), AT(align_from, 44),
	       AT(block_size, 48), AT(arena_of, 112), AT(provider, 128), AT(memory_flags, 144),
	       AT(node, 148), AT(memory_fd, 152), AT(spare, 156), AT(key_mode, 160),
	       AT(key_group, 164), AT(reserved, 168));
	LAYOUT(hbuf_pool_stats, 360, AT(committed, 0), AT(max_size, 8), AT(used, 16),
	       AT(cached, 24), AT(high_water, 32), AT(percent_free, 40), AT(buffers, 48),
	       AT(handles, 56), AT(clients, 64), AT(dead_clients, 68), AT(own_quota, 72),
	       AT(own_used, 80), AT(own_buffers, 88), AT(own_refs, 96), AT(type_used, 104),
	       AT(reserved, 232));
	LAYOUT(hbuf_segment, BY_WORD(8, 16), AT(addr, 0), AT(size, BY_WORD(4, 8)));
	LAYOUT(hbuf_alloc_params, 48, AT(flags, 0), AT(type, 4), AT(align, 8), AT(deadline, 16),
	       AT(reserved, 24));
	LAYOUT(hbuf_chan_params, 96, AT(flags, 0), AT(depth, 4), AT(senders, 8), AT(retries, 12),
	       AT(max_queues, 16), AT(max_held, 20), AT(history, 24), AT(spare, 28),
	       AT(reserved, 32));
	LAYOUT(hbuf_msg, 48, AT(handle, 0), AT(data_as_64_bits, 8), AT(tag, 16), AT(seq, 24),
	       AT(len, 32), AT(redeliveries, 36), AT(flags, 40), AT(reserved, 44));
	LAYOUT(hbuf_queue_params, 64, AT(flags, 0), AT(depth, 4), AT(retries, 8), AT(replay, 12),
	       AT(reserved, 16));
	LAYOUT(hbuf_end_params, BY_WORD(48, 64), AT(channel, 0), AT(queue_name, BY_WORD(4, 8)),
	       AT(queue, BY_WORD(8, 16)), AT(type, BY_WORD(12, 24)), AT(subscribe, BY_WORD(16, 32)),
	       AT(stay, BY_WORD(17, 33)), AT(crashes, BY_WORD(18, 34)), AT(spare, BY_WORD(19, 35)),
	       AT(reserved, BY_WORD(20, 36)));
	LAYOUT(hbuf_buffer_info, 48, AT(handle, 0), AT(data_as_64_bits, 8), AT(len, 16),
	       AT(kind, 24), AT(attachments, 28), AT(reserved, 32));
	LAYOUT(hbuf_plane, 40, AT(handle, 0), AT(offset, 8), AT(size, 16), AT(data_as_64_bits, 24),
	       AT(stride, 32), AT(spare, 36));
	LAYOUT(hbuf_frame, 272, AT(fourcc, 0), AT(width, 4), AT(height, 8), AT(nr_planes, 12),
	       AT(modifier, 16), AT(planes, 24), AT(captured, 184), AT(pts, 192), AT(dts, 200),
	       AT(duration, 208), AT(fence, 216), AT(user_as_64_bits, 224), AT(user_len, 232),
	       AT(user_type, 236), AT(reserved, 240));
	LAYOUT(hbuf_chan_stats, 128, AT(sent, 0), AT(redelivered, 8), AT(abandoned, 16),
	       AT(dropped, 24), AT(queued, 32), AT(held, 40), AT(crashed_senders, 48),
	       AT(senders, 56), AT(receivers, 60), AT(type, 64));
	LAYOUT(hbuf_table_params, 40, AT(flags, 0), AT(max_entries, 4), AT(reserved, 8));
	LAYOUT(hbuf_table_stats, 48, AT(count, 0), AT(free, 4), AT(lowest_free, 8),
	       AT(max_entries, 12), AT(reserved, 16));
	LAYOUT(hbuf_keyval_params, BY_WORD(56, 72), AT(flags, 0), AT(spare, 4), AT(on_copy, 8),
	       AT(on_delete, BY_WORD(12, 16)), AT(on_destroy, BY_WORD(16, 24)),
	       AT(extra, BY_WORD(20, 32)), AT(reserved, BY_WORD(24, 40)));
	CHECK_EQ(BY_WORD(24, 40), offsetof(struct hbuf_keyval_params, on_dup));
	LAYOUT(hbuf_event, 40, AT(type, 0), AT(result, 4), AT(handle, 8), AT(keyval, 16),
	       AT(spare, 20), AT(reserved, 24));
	LAYOUT(hbuf_ring_params, 32, AT(flags, 0), AT(file_slot, 4), AT(buffer_slot, 8),
	       AT(reserved, 12));
	LAYOUT(hbuf_file_params, 64, AT(flags, 0), AT(mode, 4), AT(accumulator_size, 8),
	       AT(sieve_size, 12), AT(align, 16), AT(reserved, 20));
	LAYOUT(hbuf_file_stats, 112, AT(uses, 0), AT(align, 8), AT(mem_align, 12), AT(reads, 16),
	       AT(writes, 24), AT(zero_copy, 32), AT(gathered, 40), AT(reserved, 48));
	LAYOUT(hbuf_end_report, 48, AT(channel, 0), AT(queue, 8), AT(held, 16), AT(flags, 24),
	       AT(spare, 28), AT(waiting, 32), AT(calls, 36), AT(reserved, 40));
	LAYOUT(hbuf_client_report, BY_WORD(168, 176), AT(id, 0), AT(quota, 8), AT(allocated, 16),
	       AT(owned, 24), AT(owned_buffers, 32), AT(cached, 40), AT(held, 48), AT(refs, 56),
	       AT(flags, 64), AT(holds, 68), AT(pid, 72), AT(uid, 76), AT(comm, 80),
	       AT(nr_ends, 96), AT(ends, BY_WORD(100, 104)), AT(wanted, BY_WORD(104, 112)),
	       AT(reserved, BY_WORD(112, 120)));
	LAYOUT(hbuf_queue_report, 168, AT(id, 0), AT(queued, 8), AT(bytes, 16), AT(held, 24),
	       AT(redelivered, 32), AT(abandoned, 40), AT(dropped, 48), AT(kind, 56), AT(flags, 60),
	       AT(depth, 64), AT(receivers, 68), AT(name, 72), AT(oldest_ms, 136),
	       AT(reserved, 144));
	LAYOUT(hbuf_chan_report, BY_WORD(232, 240), AT(id, 0), AT(sent, 8), AT(crashed_senders, 16),
	       AT(senders, 24), AT(receivers, 28), AT(params, 32), AT(name, 128),
	       AT(nr_queues, 192), AT(queues, BY_WORD(196, 200)), AT(rate, BY_WORD(200, 208)),
	       AT(type_as_64_bits, BY_WORD(208, 216)), AT(callers, BY_WORD(216, 224)),
	       AT(spare, BY_WORD(220, 228)), AT(reserved, BY_WORD(224, 232)));
	LAYOUT(hbuf_table_report, 120, AT(bytes, 0), AT(flags, 8), AT(entries, 12),
	       AT(max_entries, 16), AT(spare, 20), AT(name, 24), AT(reserved, 88));
	LAYOUT(hbuf_pin_report, 72, AT(client, 0), AT(handle, 8), AT(offset, 16), AT(bytes, 24),
	       AT(pid, 32), AT(uid, 36), AT(comm, 40), AT(reserved, 56));
	LAYOUT(hbuf_report, BY_WORD(456, 496), AT(next, 0), AT(path, BY_WORD(4, 8)),
	       AT(id, BY_WORD(8, 16)), AT(features, BY_WORD(16, 24)),
	       AT(committed, BY_WORD(24, 32)), AT(used, BY_WORD(32, 40)),
	       AT(cached, BY_WORD(40, 48)), AT(high_water, BY_WORD(48, 56)),
	       AT(largest_free, BY_WORD(56, 64)), AT(buffers, BY_WORD(64, 72)),
	       AT(handles, BY_WORD(72, 80)), AT(pins, BY_WORD(80, 88)), AT(pinned, BY_WORD(88, 96)),
	       AT(fragmentation, BY_WORD(96, 104)), AT(flags, BY_WORD(104, 112)),
	       AT(spare, BY_WORD(108, 116)), AT(params, BY_WORD(112, 120)),
	       AT(nr_clients, BY_WORD(408, 416)), AT(clients, BY_WORD(412, 424)),
	       AT(nr_channels, BY_WORD(416, 432)), AT(channels, BY_WORD(420, 440)),
	       AT(nr_tables, BY_WORD(424, 448)), AT(tables, BY_WORD(428, 456)),
	       AT(imports, BY_WORD(432, 464)), AT(imported, BY_WORD(440, 472)),
	       AT(nr_pin_reports, BY_WORD(448, 480)), AT(pin_reports, BY_WORD(452, 488)));
}

TEST_HARNESS_MAIN
