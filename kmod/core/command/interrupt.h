/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Ending the waits of a client's other threads. */
#ifndef HBK_INTERRUPT_H
#define HBK_INTERRUPT_H

#include "core/buffer/client.h"

int hbk_interrupt(struct hbk_client *client, u32 id, bool interrupted);
void hbk_shut_down(struct hbk_client *client);
void hbk_client_end_waits(struct hbk_client *client, bool wake);

#endif
