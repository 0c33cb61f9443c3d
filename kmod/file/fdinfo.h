/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What /proc/PID/fdinfo says of each kind of descriptor. These take the pool's lock. */
#ifndef HBUF_FDINFO_H
#define HBUF_FDINFO_H

#include <linux/seq_file.h>

#include "core/command/command.h"

void hbuf_show_client(struct seq_file *m, struct hbk_client *client, const struct inode *key);
void hbuf_show_end(struct seq_file *m, struct hbk_client *client, const struct hbk_end_desc *desc);
void hbuf_show_hold(struct seq_file *m, const struct hbk_hold *hold);

#endif
