// SPDX-License-Identifier: GPL-2.0-only
/*
 * What each user holds.  One open file can hold any number of ids, so no limit
 * of the process bounds them.  users_mutex guards the table; a user stays in it
 * for as long as it has a file or an id.
 */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "ucma.h"

/* An id takes about 3 KiB, so by default one user's fill a quarter of memory. */
#define MEMORY_PER_ID	(12 * SZ_1K)
#define HIGHEST_DEFAULT	SZ_1M

int ucma_max_user_ids;

static DEFINE_MUTEX(users_mutex);
static DEFINE_HASHTABLE(users, 6);

void __init ucma_users_init(void)
{
	ucma_max_user_ids = min_t(u64, div_u64((u64)totalram_pages() * PAGE_SIZE, MEMORY_PER_ID),
				  HIGHEST_DEFAULT);
}

/* Whoever makes a user namespace answers for all the uids in it. */
static kuid_t ucma_responsible_uid(const struct cred *cred)
{
	kuid_t uid = cred->uid;

	for (struct user_namespace *ns = cred->user_ns; ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

/* The user of the current task, with a reference, or NULL if memory is short. */
struct ucma_user *ucma_user_get(void)
{
	kuid_t uid = ucma_responsible_uid(current_cred());
	struct ucma_user *user;

	guard(mutex)(&users_mutex);
	hash_for_each_possible(users, user, node, __kuid_val(uid)) {
		if (uid_eq(user->uid, uid)) {
			refcount_inc(&user->ref);
			return user;
		}
	}
	user = kzalloc(sizeof(*user), GFP_KERNEL);
	if (!user)
		return NULL;
	user->uid = uid;
	refcount_set(&user->ref, 1);
	hash_add(users, &user->node, __kuid_val(uid));
	return user;
}

void ucma_user_put(struct ucma_user *user)
{
	if (!refcount_dec_and_mutex_lock(&user->ref, &users_mutex))
		return;
	hash_del(&user->node);
	mutex_unlock(&users_mutex);
	kfree(user);
}

/* How many ids and joins @user may hold, and how many events it may leave unread. */
int ucma_user_limit(const struct ucma_user *user)
{
	return uid_eq(user->uid, GLOBAL_ROOT_UID) ? INT_MAX : READ_ONCE(ucma_max_user_ids);
}

static void ucma_report_limit(struct ucma_user *user, struct net *net, int limit)
{
	struct rdma_owner owner = { .uid = user->uid, .name = KBUILD_MODNAME };
	struct rdma_flight flight = {
		.layer	= &ucma_layer,
		.net	= net,
		.owner	= &owner,
		.stage	= "making an id",
	};

	/* A request from the network has no task of its own. */
	if (!(current->flags & PF_KTHREAD))
		rdma_owner_init(&owner, NULL);
	rdma_flight_report(&flight, RDMA_REASON_UCM_USER_LIMIT, -EMFILE,
			   "The limit is %d", limit);
}

/* Count an id or a join in @net, which then pins @user.  Returns 0 or -EMFILE. */
int ucma_user_charge(struct ucma_user *user, struct net *net)
{
	int limit = ucma_user_limit(user);

	if (atomic_inc_return(&user->held) > limit) {
		atomic_dec(&user->held);
		ucma_report_limit(user, net, limit);
		return -EMFILE;
	}
	refcount_inc(&user->ref);
	return 0;
}

void ucma_user_uncharge(struct ucma_user *user)
{
	atomic_dec(&user->held);
	ucma_user_put(user);
}
