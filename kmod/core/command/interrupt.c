// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/channel/end.h"
#include "core/command/interrupt.h"

/* For the end with an untrusted @id, or with 0 for the client itself. */
int hbk_interrupt(struct hbk_client *client, u32 id, bool interrupted)
{
	struct hbk_end *end = hbk_id_find(&client->ends, id);
	struct hbk_wait_group *group;

	if (id && !end)
		return -EBADF;
	group = end ? &end->waits : &client->waits;
	group->interrupted = interrupted;
	if (interrupted)
		hbk_wait_group_empty(group, true);
	return 0;
}

/* See hbk_wait_group_empty() for @wake. */
void hbk_client_end_waits(struct hbk_client *client, bool wake)
{
	struct hbk_end *end;
	unsigned long id;

	hbk_wait_group_empty(&client->waits, wake);
	hbk_for_each_id(&client->ends, id, end)
		hbk_wait_group_empty(&end->waits, wake);
}

/* Ends the client's waits and polls, present and future, each of which would keep it alive. */
void hbk_shut_down(struct hbk_client *client)
{
	client->shut_down = true;
	hbk_client_end_waits(client, true);
	hbk_wake_all(&client->events.waitq);
}
