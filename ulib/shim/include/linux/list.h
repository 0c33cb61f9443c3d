/* SPDX-License-Identifier: MIT */
#ifndef HBS_LINUX_LIST_H
#define HBS_LINUX_LIST_H

#include <linux/kernel.h>

struct list_head {
	struct list_head *next, *prev;
};

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	head->next = head;
	head->prev = head;
}

static inline void hbs_list_join(struct list_head *left, struct list_head *right)
{
	left->next = right;
	right->prev = left;
}

static inline void list_add(struct list_head *node, struct list_head *head)
{
	hbs_list_join(node, head->next);
	hbs_list_join(head, node);
}

static inline void list_add_tail(struct list_head *node, struct list_head *head)
{
	list_add(node, head->prev);
}

static inline void list_del(struct list_head *node)
{
	hbs_list_join(node->prev, node->next);
}

static inline void list_del_init(struct list_head *node)
{
	list_del(node);
	INIT_LIST_HEAD(node);
}

static inline void list_move(struct list_head *node, struct list_head *head)
{
	list_del(node);
	list_add(node, head);
}

static inline void list_move_tail(struct list_head *node, struct list_head *head)
{
	list_del(node);
	list_add_tail(node, head);
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline bool list_is_singular(const struct list_head *head)
{
	return !list_empty(head) && head->next == head->prev;
}

static inline bool list_is_first(const struct list_head *node, const struct list_head *head)
{
	return head->next == node;
}

static inline bool list_is_last(const struct list_head *node, const struct list_head *head)
{
	return node->next == head;
}

static inline void list_splice_init(struct list_head *from, struct list_head *head)
{
	if (list_empty(from))
		return;
	hbs_list_join(from->prev, head->next);
	hbs_list_join(head, from->next);
	INIT_LIST_HEAD(from);
}

#define list_prev_entry(pos, member) container_of((pos)->member.prev, __typeof__(*(pos)), member)
#define list_last_entry(head, type, member) container_of((head)->prev, type, member)
#define list_next_entry(pos, member) container_of((pos)->member.next, __typeof__(*(pos)), member)
#define list_first_entry(head, type, member) container_of((head)->next, type, member)
#define list_first_entry_or_null(head, type, member) \
	(list_empty(head) ? NULL : list_first_entry(head, type, member))

/* Loops step over links, so that the head is never taken for an entry. */
#define hbs_list_visit(link, head, pos, member) \
	((link) != (head) && ((pos) = container_of(link, __typeof__(*(pos)), member), true))

#define list_for_each_entry(pos, head, member)                                             \
	for (struct list_head *at_ = (head)->next; hbs_list_visit(at_, head, pos, member); \
	     at_ = at_->next)

#define list_for_each_entry_reverse(pos, head, member)                                     \
	for (struct list_head *at_ = (head)->prev; hbs_list_visit(at_, head, pos, member); \
	     at_ = at_->prev)

#define list_for_each_entry_safe(pos, spare, head, member)                               \
	for (struct list_head *at_ = (head)->next, *next_ = ((void)&(spare), at_->next); \
	     hbs_list_visit(at_, head, pos, member); at_ = next_, next_ = at_->next)

struct hlist_node {
	struct hlist_node *next, **pprev;
};

struct hlist_head {
	struct hlist_node *first;
};

static inline bool hlist_empty(const struct hlist_head *head)
{
	return !head->first;
}

static inline bool hlist_unhashed(const struct hlist_node *node)
{
	return !node->pprev;
}

static inline void hlist_add_head(struct hlist_node *node, struct hlist_head *head)
{
	*node = (struct hlist_node){ .next = head->first, .pprev = &head->first };
	if (node->next)
		node->next->pprev = &node->next;
	head->first = node;
}

static inline void hlist_del(struct hlist_node *node)
{
	*node->pprev = node->next;
	if (node->next)
		node->next->pprev = node->pprev;
}

static inline void hlist_del_init(struct hlist_node *node)
{
	if (!hlist_unhashed(node))
		hlist_del(node);
	*node = (struct hlist_node){};
}

#define hlist_entry container_of

#define hlist_for_each_entry(pos, head, member)                                              \
	for (struct hlist_node *at_ = (head)->first; hbs_list_visit(at_, NULL, pos, member); \
	     at_ = at_->next)

#endif
