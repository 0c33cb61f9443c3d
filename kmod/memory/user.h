/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef HBUF_USER_H
#define HBUF_USER_H

#include <linux/types.h>

struct hbk_user;

/**
 * struct hbuf_share - one pool's part in its creator's totals
 * @user: the creator
 * @pages: what is counted for this pool
 * @unlimited: the creator had CAP_IPC_LOCK
 */
struct hbuf_share {
	struct hbk_user *user;
	unsigned long pages;
	bool unlimited;
};

void hbuf_users_init(void);
int hbuf_share_open(struct hbuf_share *share, unsigned long pages);
int hbuf_share_resize(struct hbuf_share *share, unsigned long pages);
void hbuf_share_close(struct hbuf_share *share);

#endif
