/* SPDX-License-Identifier: MIT */
/* Red-black trees in which each node knows the maximum of some value in its subtree. */
#ifndef HBS_LINUX_RBTREE_AUGMENTED_H
#define HBS_LINUX_RBTREE_AUGMENTED_H

#include <linux/kernel.h>

struct rb_node {
	struct rb_node *parent;
	union {
		struct {
			struct rb_node *rb_left, *rb_right;
		};
		struct rb_node *child[2];
	};
	bool red;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct rb_augment_callbacks {
	/* Updates @node and its ancestors, until one is unchanged or is @stop. */
	void (*propagate)(struct rb_node *node, struct rb_node *stop);
	void (*copy)(struct rb_node *from, struct rb_node *to);
	void (*rotate)(struct rb_node *lowered, struct rb_node *raised);
};

#define RB_ROOT ((struct rb_root){})
#define rb_entry(node, type, member) container_of(node, type, member)
#define rb_parent(node) ((node)->parent)
#define RB_EMPTY_NODE(node) ((node)->parent == (node))
#define RB_CLEAR_NODE(node) ((node)->parent = (node))

/* clang-format off */
#define RB_DECLARE_CALLBACKS_MAX(storage, name, type, member, value_type, most, value_of)	\
static inline bool name##_update(struct rb_node *node)					\
{											\
	type *entry = rb_entry(node, type, member);					\
	value_type old = entry->most, value = value_of(entry);				\
											\
	if (node->rb_left)								\
		value = max(value, rb_entry(node->rb_left, type, member)->most);	\
	if (node->rb_right)								\
		value = max(value, rb_entry(node->rb_right, type, member)->most);	\
	entry->most = value;								\
	return value != old;								\
}											\
static inline void name##_propagate(struct rb_node *node, struct rb_node *stop)		\
{											\
	while (node != stop && name##_update(node))					\
		node = node->parent;							\
}											\
static inline void name##_copy(struct rb_node *from, struct rb_node *to)		\
{											\
	rb_entry(to, type, member)->most = rb_entry(from, type, member)->most;		\
}											\
static inline void name##_rotate(struct rb_node *lowered, struct rb_node *raised)	\
{											\
	name##_copy(lowered, raised);							\
	name##_update(lowered);								\
}											\
storage const struct rb_augment_callbacks name = {					\
	name##_propagate, name##_copy, name##_rotate					\
};
/* clang-format on */

static inline bool hbs_rb_is_red(const struct rb_node *node)
{
	return node && node->red;
}

/* Hangs @heir, which may be NULL, where @node hangs. */
static inline void hbs_rb_relink(struct rb_node *node, struct rb_node *heir, struct rb_root *root)
{
	struct rb_node *parent = node->parent;

	if (parent)
		parent->child[parent->rb_right == node] = heir;
	else
		root->rb_node = heir;
	if (heir)
		heir->parent = parent;
}

/* Raises the child on @side above @node. */
static inline void hbs_rb_rotate(struct rb_node *node, bool side, struct rb_root *root,
				 const struct rb_augment_callbacks *augment)
{
	struct rb_node *raised = node->child[side], *inner = raised->child[!side];

	hbs_rb_relink(node, raised, root);
	raised->child[!side] = node;
	node->parent = raised;
	node->child[side] = inner;
	if (inner)
		inner->parent = node;
	augment->rotate(node, raised);
}

static inline void rb_link_node(struct rb_node *node, struct rb_node *parent, struct rb_node **link)
{
	*node = (struct rb_node){ .parent = parent, .red = true };
	*link = node;
}

static inline void rb_replace_node(struct rb_node *node, struct rb_node *heir, struct rb_root *root)
{
	*heir = *node;
	hbs_rb_relink(node, heir, root);
	if (heir->rb_left)
		heir->rb_left->parent = heir;
	if (heir->rb_right)
		heir->rb_right->parent = heir;
}

/* The caller has linked @node, and updated the values of its ancestors. */
static inline void rb_insert_augmented(struct rb_node *node, struct rb_root *root,
				       const struct rb_augment_callbacks *augment)
{
	while (hbs_rb_is_red(node->parent)) {
		struct rb_node *parent = node->parent, *grandparent = parent->parent;
		bool side = grandparent->rb_right == parent;
		struct rb_node *uncle = grandparent->child[!side];

		grandparent->red = true;
		if (!hbs_rb_is_red(uncle)) {
			if (parent->child[!side] == node)
				hbs_rb_rotate(parent, !side, root, augment);
			grandparent->child[side]->red = false;
			hbs_rb_rotate(grandparent, side, root, augment);
			return;
		}
		parent->red = false;
		uncle->red = false;
		node = grandparent;
	}
	root->rb_node->red = false;
}

/* Mends a tree whose paths through @node, a child of @parent or NULL, lack one black node. */
static inline void hbs_rb_add_black(struct rb_node *node, struct rb_node *parent,
				    struct rb_root *root,
				    const struct rb_augment_callbacks *augment)
{
	for (; parent && !hbs_rb_is_red(node); node = parent, parent = node->parent) {
		bool far = parent->rb_left == node;
		struct rb_node *sibling = parent->child[far];

		if (sibling->red) {
			sibling->red = false;
			parent->red = true;
			hbs_rb_rotate(parent, far, root, augment);
			sibling = parent->child[far];
		}
		if (!hbs_rb_is_red(sibling->child[far])) {
			if (!hbs_rb_is_red(sibling->child[!far])) {
				sibling->red = true;
				continue;
			}
			hbs_rb_rotate(sibling, !far, root, augment);
			sibling = parent->child[far];
		}
		sibling->red = parent->red;
		sibling->child[far]->red = false;
		parent->red = false;
		hbs_rb_rotate(parent, far, root, augment);
		return;
	}
	if (node)
		node->red = false;
}

static inline void rb_erase_augmented(struct rb_node *node, struct rb_root *root,
				      const struct rb_augment_callbacks *augment)
{
	struct rb_node *spliced = node, *child, *parent;
	bool red;

	/* A node with two children is replaced by the next, which has at most one. */
	if (node->rb_left && node->rb_right) {
		spliced = node->rb_right;
		while (spliced->rb_left)
			spliced = spliced->rb_left;
	}
	child = spliced->rb_left ?: spliced->rb_right;
	parent = spliced->parent == node ? spliced : spliced->parent;
	red = spliced->red;
	hbs_rb_relink(spliced, child, root);

	if (spliced == node) {
		augment->propagate(parent, NULL);
	} else {
		rb_replace_node(node, spliced, root);
		augment->copy(node, spliced);
		augment->propagate(parent, spliced);
		augment->propagate(spliced, NULL);
	}
	if (!red)
		hbs_rb_add_black(child, parent, root, augment);
}

static inline void hbs_rb_ignore(struct rb_node *a, struct rb_node *b)
{
}

static const struct rb_augment_callbacks hbs_rb_plain = { hbs_rb_ignore, hbs_rb_ignore,
							  hbs_rb_ignore };

#define rb_insert_color(node, root) rb_insert_augmented(node, root, &hbs_rb_plain)
#define rb_erase(node, root) rb_erase_augmented(node, root, &hbs_rb_plain)

static inline struct rb_node *rb_next(struct rb_node *node)
{
	if (node->rb_right) {
		for (node = node->rb_right; node->rb_left;)
			node = node->rb_left;
		return node;
	}
	while (node->parent && node->parent->rb_right == node)
		node = node->parent;
	return node->parent;
}

#endif
