// SPDX-License-Identifier: MIT
/* Pins the UAPI headers. The figures are the same for 32-bit and 64-bit programs. */
#include <linux/hbuf_lane.h>

#include "helpers/layout.h"
#include "kselftest_harness.h"

TEST(ioctl_numbers)
{
	VALUE(HBUF_IOC_TYPE, 0xbd);
	VALUE(HBUF_IOC_BATCH, 0xc020bd00);
	VALUE(HBUF_IOC_INFO, 0xbd01);
	VALUE(HBUF_IOC_STAT, 0xbd02);
	VALUE(HBUF_IOC_GROW, 0xbd03);
	VALUE(HBUF_IOC_TRIM, 0xbd04);
	VALUE(HBUF_IOC_QUOTA, 0xbd05);
	VALUE(HBUF_IOC_CACHE_OPEN, 0xbd06);
	VALUE(HBUF_IOC_CACHE_CLOSE, 0xbd07);
	VALUE(HBUF_IOC_END_OPEN, 0xbd08);
	VALUE(HBUF_IOC_END_CLOSE, 0xbd09);
	VALUE(HBUF_IOC_END_STAT, 0xbd0a);
	VALUE(HBUF_IOC_SHUTDOWN, 0xbd0b);
	VALUE(HBUF_IOC_TABLE_OPEN, 0xbd0c);
	VALUE(HBUF_IOC_TABLE_UNLINK, 0xbd0d);
	VALUE(HBUF_IOC_KEYVAL_CREATE, 0xbd0e);
	VALUE(HBUF_IOC_KEYVAL_FIND, 0xbd0f);
	VALUE(HBUF_IOC_KEYVAL_FREE, 0xbd10);
	VALUE(HBUF_IOC_CHAN_UNLINK, 0xbd11);
	VALUE(HBUF_IOC_INSPECT, 0xbd12);
	VALUE(HBUF_IOC_INTERRUPT, 0xbd13);
	VALUE(HBUF_IOC_LANES, 0xbd14);
	VALUE(HBUF_IOC_ATTACH, 0xbd40);
	VALUE(HBUF_IOC_CLONE, 0xbd41);
	VALUE(HBUF_IOC_END_FD, 0xbd42);
	VALUE(HBUF_IOC_HOLD, 0xbd43);
	VALUE(HBUF_IOC_HOLD_SEGMENT, 0xbd44);
	VALUE(HBUF_IOC_EXPORT, 0xbd45);
	VALUE(HBUF_IOC_WEAK_FD, 0xbd46);
	VALUE(HBUF_IOC_IMPORT, 0xbd47);
}

TEST(constants)
{
	VALUE(HBUF_MAX_POOL_SIZE, 1ULL << 38);
	VALUE(HBUF_MAX_SEGMENT_SIZE, 1ULL << 30);
	VALUE(HBUF_MAX_SEGMENTS, 1024);
	VALUE(HBUF_MAX_ALIGN, 1ULL << 21);
	VALUE(HBUF_MAX_BLOCK_SIZE, 1ULL << 20);
	VALUE(HBUF_UNIT_SIZE, 4096);
	VALUE(HBUF_MAX_SMALL_SIZE, 32768);
	VALUE(HBUF_MAX_TYPES, 16);
	VALUE(HBUF_MAX_SLOTS, 1ULL << 26);
	VALUE(HBUF_MAX_NAME, 64);
	VALUE(HBUF_MAX_CLIENTS, 4096);
	VALUE(HBUF_MAX_CACHES, 8192);
	VALUE(HBUF_MAX_CHANNELS, 1024);
	VALUE(HBUF_MAX_TABLES, 1024);
	VALUE(HBUF_MAX_KEYVALS, 1024);
	VALUE(HBUF_MAX_ENDS, 4096);
	VALUE(HBUF_MAX_CALLS, 4096);
	VALUE(HBUF_MAX_IMPORTS, 4096);
	VALUE(HBUF_MAX_ATTACHMENTS, 1024);
	VALUE(HBUF_MAX_HOLDS, 1024);
	VALUE(HBUF_MAX_DEPTH, 1ULL << 20);
	VALUE(HBUF_MAX_QUEUES, 256);
	VALUE(HBUF_MAX_HISTORY, 4096);
	VALUE(HBUF_MAX_RETRIES, 65535);
	VALUE(HBUF_MAX_BATCH, 4096);
	VALUE(HBUF_DEADLINE_NEVER, UINT64_MAX);
	VALUE(HBUF_GRAIN_SHIFT, 6);
	VALUE(HBUF_MMAP_KIND_SHIFT, 40);
	VALUE(HBUF_MMAP_ID_SHIFT, 16);
	VALUE(HBUF_MMAP_DATA, 0);
	VALUE(HBUF_MMAP_TABLE, 1);
	VALUE(HBUF_MMAP_CACHE, 2);
	VALUE(HBUF_MMAP_QUEUE, 3);
	VALUE(HBUF_HANDLE_LIVE, 0x1);
	VALUE(HBUF_HANDLE_GEN_SHIFT, 27);
	VALUE(HBUF_SLOT_REPLACING, 0x2);
	VALUE(HBUF_CACHE_STACKS, 127);
	VALUE(HBUF_STACK_ENTRIES, 62);
	VALUE(HBUF_QUEUE_GONE, 0);
	VALUE(HBUF_QUEUE_FLOWING, 1);
	VALUE(HBUF_QUEUE_OVER, 2);
	VALUE(HBUF_QUEUE_IN_LANE, 3);
	VALUE(HBUF_NOTICE_SPACE, 1);
	VALUE(HBUF_NOTICE_RETURNED, 2);
	VALUE(HBUF_NOTICE_ATTR_GONE, 3);
	VALUE(HBUF_NOTICE_KEYVAL_GONE, 4);
	VALUE(HBUF_OP_NOP, 0);
	VALUE(HBUF_OP_ALLOC, 1);
	VALUE(HBUF_OP_FREE, 2);
	VALUE(HBUF_OP_EXTEND, 3);
	VALUE(HBUF_OP_REFILL, 4);
	VALUE(HBUF_OP_DRAIN, 5);
	VALUE(HBUF_OP_PUBLISH, 6);
	VALUE(HBUF_OP_GET, 7);
	VALUE(HBUF_OP_PUT, 8);
	VALUE(HBUF_OP_TAKE, 9);
	VALUE(HBUF_OP_SEND, 10);
	VALUE(HBUF_OP_RECV, 11);
	VALUE(HBUF_OP_FLUSH, 12);
	VALUE(HBUF_OP_NOTICES, 13);
	VALUE(HBUF_OP_TABLE_INSERT, 14);
	VALUE(HBUF_OP_TABLE_SET, 15);
	VALUE(HBUF_OP_TABLE_LOOKUP, 16);
	VALUE(HBUF_OP_TABLE_REMOVE, 17);
	VALUE(HBUF_OP_TABLE_STAT, 18);
	VALUE(HBUF_OP_ATTR_SET, 19);
	VALUE(HBUF_OP_ATTR_GET, 20);
	VALUE(HBUF_OP_ATTR_DELETE, 21);
	VALUE(HBUF_OP_RECEIVERS, 22);
	VALUE(HBUF_OP_SETTLE, 23);
	VALUE(HBUF_OP_LANE_JOIN, 24);
	VALUE(HBUF_OP_LANE_BIND, 25);
	VALUE(HBUF_OP_LANE_REPORT, 26);
	VALUE(HBUF_OP_LANE_LEAVE, 27);
	VALUE(HBUF_OP_ATTACH, 28);
	VALUE(HBUF_OP_DESCRIBE, 29);
	VALUE(HBUF_OP_CALL, 30);
	VALUE(HBUF_OP_ANSWER, 31);
	VALUE(HBUF_OP_CANCEL, 32);
	VALUE(HBUF_OP_REPLY, 33);
	VALUE(HBUF_CONTENT_POOL, 0);
	VALUE(HBUF_CONTENT_DMABUF, 1);
	VALUE(HBUF_CONTENT_FENCE, 2);
	VALUE(HBUF_OPF_KEEP, 0x1);
	VALUE(HBUF_OPF_LEND, 0x2);
	VALUE(HBUF_OPF_NOWAIT, 0x4);
	VALUE(HBUF_OPF_NOTIFY, 0x8);
	VALUE(HBUF_OPF_ALL, 0x10);
	VALUE(HBUF_OPF_AT, 0x20);
	VALUE(HBUF_OPF_NEXT, 0x40);
	VALUE(HBUF_OPF_REF, 0x80);
	VALUE(HBUF_OPF_CYCLIC, 0x100);
	VALUE(HBUF_OPF_EXCL, 0x200);
	VALUE(HBUF_OPF_PERSIST, 0x400);
	VALUE(HBUF_OPF_OWN, 0x800);
	VALUE(HBUF_OPF_COPY, 0x1000);
	VALUE(HBUF_OPF_LANE, 0x2000);
	VALUE(HBUF_OPS_STOP, 0x1);
	VALUE(HBUF_MAX_PROVIDER_NAME, 16);
	VALUE(HBUF_MEMF_NODE, 0x1);
	VALUE(HBUF_MEMF_DMA32, 0x2);
	VALUE(HBUF_ATTACH_CREATE, 0x1);
	VALUE(HBUF_ATTACH_EXCL, 0x2);
	VALUE(HBUF_ATTACH_RDONLY, 0x4);
	VALUE(HBUF_ATTACH_MATCH, 0x8);
	VALUE(HBUF_ATTACH_MEMORY_FD, 0x10);
	VALUE(HBUF_CAP_SHARED, 0x1);
	VALUE(HBUF_CAP_POLL, 0x2);
	VALUE(HBUF_CAP_URING, 0x4);
	VALUE(HBUF_CAP_PINNED, 0x8);
	VALUE(HBUF_CAP_GROW, 0x10);
	VALUE(HBUF_CAP_FIXED_IO, 0x20);
	VALUE(HBUF_CAP_EXPORT, 0x40);
	VALUE(HBUF_CAP_DMA, 0x80);
	VALUE(HBUF_CAP_CONTIG, 0x100);
	VALUE(HBUF_CAP_NODE, 0x200);
	VALUE(HBUF_CAP_DMA32, 0x400);
	VALUE(HBUF_CAP_IMPORT, 0x800);
	VALUE(HBUF_INFO_RDONLY, 0x1);
	VALUE(HBUF_STAT_RECLAIM, 0x1);
	VALUE(HBUF_CHANF_REDELIVER, 0x1);
	VALUE(HBUF_CHANF_BROADCAST, 0x2);
	VALUE(HBUF_CHANF_DROP, 0x4);
	VALUE(HBUF_CHANF_READERS_BLOCK, 0x8);
	VALUE(HBUF_CHANF_READERS_SEND, 0x10);
	VALUE(HBUF_CHANF_FAST, 0x20);
	VALUE(HBUF_QUEUEF_BLOCK, 0x1);
	VALUE(HBUF_END_SEND, 0x1);
	VALUE(HBUF_END_RECV, 0x2);
	VALUE(HBUF_END_CONFIG, 0x4);
	VALUE(HBUF_END_STAY, 0x8);
	VALUE(HBUF_END_CRASHES, 0x10);
	VALUE(HBUF_END_SUBSCRIBE, 0x20);
	VALUE(HBUF_END_QUEUE_CONFIG, 0x40);
	VALUE(HBUF_END_CALL, 0x80);
	VALUE(HBUF_IMPORTF_READERS, 0x1);
	VALUE(HBUF_TABLEF_BUFFERS, 0x1);
	VALUE(HBUF_TABLEF_CREATE, 0x2);
	VALUE(HBUF_TABLEF_EXCL, 0x4);
	VALUE(HBUF_TABLEF_MATCH, 0x8);
	VALUE(HBUF_ATTR_DROP, 0);
	VALUE(HBUF_ATTR_COPY, 1);
	VALUE(HBUF_ATTR_ASK, 2);
	VALUE(HBUF_ATTR_ASK_ELSEWHERE, 3);
	VALUE(HBUF_KEYVALF_NOTICES, 0x1);
	VALUE(HBUF_RECORD_POOL, 1);
	VALUE(HBUF_RECORD_PATH, 2);
	VALUE(HBUF_RECORD_CLIENT, 3);
	VALUE(HBUF_RECORD_END, 4);
	VALUE(HBUF_RECORD_CHANNEL, 5);
	VALUE(HBUF_RECORD_QUEUE, 6);
	VALUE(HBUF_RECORD_TABLE, 7);
	VALUE(HBUF_RECORD_PIN, 8);
	VALUE(HBUF_MAX_PIN_RECORDS, 256);
	VALUE(HBUF_POOLF_NAMELESS, 0x1);
	VALUE(HBUF_POOLF_STARVED, 0x2);
	VALUE(HBUF_CLIENTF_RDONLY, 0x1);
	VALUE(HBUF_CLIENTF_DEAD, 0x2);
	VALUE(HBUF_CLIENTF_EXITED, 0x4);
	VALUE(HBUF_MAX_COMM, 16);
	VALUE(HBUF_KIND_SHARED, 0);
	VALUE(HBUF_KIND_UNNAMED, 1);
	VALUE(HBUF_KIND_NAMED, 2);
	VALUE(HBUF_KIND_HISTORY, 3);
	VALUE(HBUF_INSPECTF_KEY, 0x1);
	VALUE(HBUF_INSPECTF_NEXT, 0x2);
	VALUE(HBUF_EXPORTF_WRITE, 0x1);
	VALUE(HBUF_CLOSEF_ABORT, 0x1);
	VALUE(HBUF_INTERRUPTF_CLEAR, 0x1);
}

TEST(layouts)
{
	LAYOUT(hbuf_slot, 16, AT(stamp, 0), AT(value, 8));
	LAYOUT(hbuf_table_map, 4096, AT(capacity, 0), AT(reserved, 4), FLEXIBLE_AT(slots, 4096));
	LAYOUT(hbuf_stack, 256, AT(top, 0), AT(limit, 4), AT(entries, 8));
	LAYOUT(hbuf_cache_map, 32768, AT(revoked, 0), AT(reserved, 4), AT(stacks, 256));
	LAYOUT(hbuf_queue_map, 8, AT(count, 0), AT(state, 4));
	LAYOUT(hbuf_message, 48, AT(handle, 0), AT(offset, 8), AT(tag, 16), AT(seq, 24),
	       AT(len, 32), AT(redeliveries, 36), AT(flags, 40), AT(reserved, 44));
	LAYOUT(hbuf_notice, 32, AT(type, 0), AT(id, 4), AT(handle, 8), AT(value, 16),
	       AT(reserved, 24));
	LAYOUT(hbuf_op, 48, AT(code, 0), AT(flags, 2), AT(result, 4), AT(id, 8), AT(index, 12),
	       AT(handle, 16), AT(offset, 24), AT(len, 32), AT(value, 40));
	LAYOUT(hbuf_ops, 16, AT(ops, 0), AT(count, 8), AT(flags, 12));
	LAYOUT(hbuf_ioc_batch, 32, AT(batch, 0), AT(deadline, 16), AT(done, 24), AT(reserved, 28));
	LAYOUT(hbuf_pool_config, 152, AT(size, 0), AT(max_size, 8), AT(segment_size, 16),
	       AT(quota, 24), AT(reader_quota, 32), AT(align, 40), AT(align_from, 44),
	       AT(block_size, 48), AT(arena_of, 112), AT(provider, 128), AT(memory_flags, 144),
	       AT(node, 148));
	LAYOUT(hbuf_ioc_attach, 176, AT(size, 0), AT(flags, 4), AT(key_fd, 8), AT(memory_fd, 12),
	       AT(deadline, 16), AT(config, 24));
	LAYOUT(hbuf_ioc_object, 16, AT(size, 0), AT(flags, 4), AT(value, 8));
	LAYOUT(hbuf_ioc_info, 184, AT(size, 0), AT(flags, 4), AT(pool_id, 8), AT(caps, 16),
	       AT(max_handles, 24), AT(reserved, 28), AT(config, 32));
	LAYOUT(hbuf_ioc_stat, 360, AT(size, 0), AT(flags, 4), AT(committed, 8), AT(used, 16),
	       AT(cached, 24), AT(high_water, 32), AT(largest, 40), AT(buffers, 48),
	       AT(handles, 56), AT(clients, 64), AT(dead_clients, 68), AT(own_quota, 72),
	       AT(own_used, 80), AT(own_buffers, 88), AT(own_refs, 96), AT(type_used, 104),
	       AT(segments, 232));
	LAYOUT(hbuf_chan_config, 48, AT(flags, 0), AT(depth, 4), AT(senders, 8), AT(retries, 12),
	       AT(max_queues, 16), AT(max_held, 20), AT(history, 24), AT(reserved, 28));
	LAYOUT(hbuf_queue_config, 16, AT(flags, 0), AT(depth, 4), AT(retries, 8), AT(replay, 12));
	LAYOUT(hbuf_ioc_end_open, 264, AT(size, 0), AT(flags, 4), AT(name, 8), AT(config, 72),
	       AT(queue, 120), AT(queue_config, 184), AT(type, 200));
	LAYOUT(hbuf_ioc_chan_unlink, 136, AT(size, 0), AT(flags, 4), AT(name, 8), AT(queue, 72));
	LAYOUT(hbuf_ioc_end_stat, 248, AT(size, 0), AT(id, 4), AT(sent, 8), AT(redelivered, 16),
	       AT(abandoned, 24), AT(dropped, 32), AT(queued, 40), AT(held, 48), AT(senders, 56),
	       AT(receivers, 60), AT(crashed_senders, 64), AT(config, 72), AT(type, 120),
	       AT(expected, 184));
	LAYOUT(hbuf_ioc_import, 24, AT(size, 0), AT(flags, 4), AT(fd, 8), AT(reserved, 12),
	       AT(offset, 16));
	LAYOUT(hbuf_ioc_named, 80, AT(size, 0), AT(flags, 4), AT(value, 8), AT(name, 16));
	LAYOUT(hbuf_record, 8, AT(type, 0), AT(size, 4));
	LAYOUT(hbuf_pool_record, 264, AT(head, 0), AT(id, 8), AT(caps, 16), AT(committed, 24),
	       AT(allocated, 32), AT(high_water, 40), AT(largest_free, 48), AT(buffers, 56),
	       AT(handles, 64), AT(pins, 72), AT(pinned, 80), AT(flags, 88), AT(reserved, 92),
	       AT(config, 96), AT(imports, 248), AT(imported, 256));
	LAYOUT(hbuf_path_record, 8, AT(head, 0), FLEXIBLE_AT(path, 8));
	LAYOUT(hbuf_client_record, 120, AT(head, 0), AT(id, 8), AT(quota, 16), AT(allocated, 24),
	       AT(owned, 32), AT(owned_buffers, 40), AT(cached, 48), AT(cached_buffers, 56),
	       AT(held, 64), AT(refs, 72), AT(flags, 80), AT(holds, 84), AT(pid, 88), AT(uid, 92),
	       AT(comm, 96), AT(wanted, 112));
	LAYOUT(hbuf_end_record, 48, AT(head, 0), AT(channel, 8), AT(queue, 16), AT(held, 24),
	       AT(id, 32), AT(flags, 36), AT(waiting, 40), AT(calls, 44));
	LAYOUT(hbuf_channel_record, 232, AT(head, 0), AT(id, 8), AT(sent, 16),
	       AT(crashed_senders, 24), AT(senders, 32), AT(receivers, 36), AT(config, 40),
	       AT(name, 88), AT(type, 152), AT(recent, 216), AT(recent_ms, 224), AT(callers, 228));
	LAYOUT(hbuf_queue_record, 152, AT(head, 0), AT(id, 8), AT(queued, 16), AT(bytes, 24),
	       AT(held, 32), AT(redelivered, 40), AT(abandoned, 48), AT(dropped, 56), AT(kind, 64),
	       AT(flags, 68), AT(depth, 72), AT(receivers, 76), AT(name, 80), AT(oldest_ms, 144));
	LAYOUT(hbuf_table_record, 96, AT(head, 0), AT(bytes, 8), AT(id, 16), AT(flags, 20),
	       AT(entries, 24), AT(max_entries, 28), AT(name, 32));
	LAYOUT(hbuf_pin_record, 64, AT(head, 0), AT(client, 8), AT(handle, 16), AT(offset, 24),
	       AT(bytes, 32), AT(pid, 40), AT(uid, 44), AT(comm, 48));
	LAYOUT(hbuf_ioc_inspect, 32, AT(size, 0), AT(flags, 4), AT(key_fd, 8), AT(len, 12),
	       AT(records, 16), AT(after, 24));
}

TEST(lanes)
{
	VALUE(HBUF_LANE_VERSION, 1);
	VALUE(HBUF_LANE_RING, 1024);
	VALUE(HBUF_LANE_SLOTS, 2048);
	VALUE(HBUF_LANE_PARTIES, 258);
	VALUE(HBUF_LANE_LAST_POS, 0x40000000);
	VALUE(HBUF_LANE_MAX_DROP_DEPTH, 1023);
	VALUE(HBUF_LANE_NEVER, 0xffffffff);
	VALUE(HBUF_MMAP_LANE, 4);
	VALUE(HBUF_LANE_CONTROL, 0);
	VALUE(HBUF_STACK_VOID, 0xffffffff);
	LAYOUT(hbuf_lane_slot, 16, AT(handle, 0), AT(grain, 8), AT(size, 12));
	LAYOUT(hbuf_lane_party, 32, AT(report_from, 0), AT(backlog, 4), AT(max_held, 8),
	       AT(depth, 12), AT(flags, 16), AT(siblings, 20), AT(reserved, 24));
	LAYOUT(hbuf_lane_control, 41056, AT(slots, 0), AT(first_seq, 32768), AT(id, 32776),
	       AT(nr_parties, 32780), AT(nr_slots, 32784), AT(history, 32788), AT(last_pos, 32792),
	       AT(restock_void, 32796), AT(parties, 32800));
	LAYOUT(hbuf_lane_entry, 16, AT(stamp, 0), AT(slot, 2), AT(len, 4), AT(tag, 8));
	LAYOUT(hbuf_lane_sent, 16, AT(pos, 0), AT(len, 4), AT(tag, 8));
	LAYOUT(hbuf_lane_sender, 49296, AT(ring, 0), AT(sent, 16384), AT(head, 49152),
	       AT(reserved1, 49156), AT(withdrawn, 49280), AT(restock_count, 49284),
	       AT(restock_cache, 49288), AT(restock_stack, 49292));
	LAYOUT(hbuf_lane_receiver, 16400, AT(held, 0), AT(tickets, 8192), AT(progress, 16384),
	       AT(floor, 16392), AT(reserved, 16396));
}

TEST(packed_words)
{
	VALUE(HBUF_CALL_NUMBER(0x12345678fedcba98ULL), 0x7edcba98);
	VALUE(HBUF_LANE_PART(2), 3);
	VALUE(HBUF_BOUND_LANE(0x12345678fedcba98ULL), 0x12345678);
	VALUE(HBUF_BOUND_SLOT(0x12345678fedcba98ULL), 0xfedcba98);
	VALUE(HBUF_LANE_CURSOR(0x12345678fedcba98ULL), 0xfedcba98);
	VALUE(HBUF_LANE_DROPPED(0x12345678fedcba98ULL), 0x12345678);
	VALUE(HBUF_MMAP_OFFSET(3, 0xabcdef), 0x3abcdef0000);
	VALUE(HBUF_HANDLE_INDEX(0xfedcba987654321fULL), 0x32a190f);
	VALUE(HBUF_SLOT_OFFSET(0x12345678fedcba98ULL), 0x3fb72ea600);
	VALUE(HBUF_SLOT_LEN(0x12345678fedcba98ULL), 0x12345678);
}

TEST_HARNESS_MAIN
