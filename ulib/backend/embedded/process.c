// SPDX-License-Identifier: MIT
/* Every client of an embedded pool is this process, also in a copy made by fork(). */
#include "core/base/host.h"

struct hbk_process {
	char unused;
};

struct hbk_process *hbk_process_create(void)
{
	static struct hbk_process self;

	return &self;
}

void hbk_process_describe(const struct hbk_process *process, struct hbuf_client_record *record)
{
	record->pid = getpid();
	record->uid = geteuid();
	memcpy(record->comm, program_invocation_short_name,
	       strnlen(program_invocation_short_name, sizeof(record->comm) - 1));
}

void hbk_process_destroy(struct hbk_process *process)
{
}
