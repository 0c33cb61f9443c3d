/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* From a key file to its pool. */
#ifndef HBUF_KEY_H
#define HBUF_KEY_H

#include <linux/fs.h>

#include "core/command/command.h"

struct hbuf_key;

int hbuf_key_check(struct file *file);
struct hbk_client *hbuf_key_attach(struct hbuf_ioc_attach *args, struct hbuf_key **key);
void hbuf_key_get(struct hbuf_key *key);
void hbuf_key_put(struct hbuf_key *key);

const struct inode *hbuf_key_inode(const struct hbuf_key *key);
struct hbk_pool *hbuf_key_peek(const struct inode *inode);
struct hbk_pool *hbuf_key_peek_next(u64 after, struct path *path);

#endif
