/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The user interface to rdma_cm.  A file is an event channel, and a context is
 * one rdma_cm id that belongs to a file.
 *
 * Locks, outermost first: a context's mutex, rdma_cm's handler mutex, a file's
 * lock.  None is held across a page fault, and the event handler takes only the
 * last, so a process cannot stall a CM worker or the removal of a device.
 */
#ifndef _UCMA_H
#define _UCMA_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/wait.h>
#include <rdma/cm_flight.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_cm_ib.h>
#include <compat/ucma.h>

/* Per context.  Requests and multicast events have bounds of their own. */
#define UCMA_MAX_UNREAD 256

/* Enough to resolve an address and a route, even if its user has too many in all. */
#define UCMA_MIN_UNREAD 2

/* The one kind of path that a process may set, and the kind that it reads. */
#define UCMA_PATH_FLAGS (IB_PATH_PRIMARY | IB_PATH_GMP | IB_PATH_BIDIRECTIONAL)

/**
 * struct ucma_user - what one user holds
 * @node: in the table of users
 * @uid: who it is
 * @ref: its files, and all that counts in @held
 * @held: its ids, unread requests and multicast joins
 * @unread: the sum of that count over its contexts
 */
struct ucma_user {
	struct hlist_node node;
	kuid_t uid;
	refcount_t ref;
	atomic_t held;
	atomic_t unread;
};

/**
 * struct ucma_file - one open of the device node
 * @user: who opened it
 * @lock: guards the lists, and the queues and counts of the file's contexts
 * @events: unread events, oldest first
 * @contexts: the contexts that the process knows of
 * @readers: waits for @events
 * @rcu: the event handler may be about to take @lock
 */
struct ucma_file {
	struct ucma_user *user;
	spinlock_t lock;	/* events */
	struct list_head events;
	struct list_head contexts;
	wait_queue_head_t readers;
	struct rcu_head rcu;
};

/**
 * struct ucma_context - one id
 * @handle: the process's name for it
 * @user: who made it or its listener, and is charged for it and its groups
 * @ref: the owner, commands in progress, and @removal
 * @mutex: one command at a time; guards @id, @dead and @groups
 * @id: NULL once the device has gone
 * @dead: it is being destroyed
 * @removed: the device is going
 * @groups: the multicast groups
 * @uid: the process's tag on its events; under the handler mutex
 * @file: Changes under @mutex and the locks of both files.  It is NULL while
 *	the context is a request that the process has not read.
 * @node: in the file's contexts
 * @events: this context's share of the file's events
 * @unread: how many of them count against UCMA_MAX_UNREAD
 * @requests: how many of them are requests
 * @backlog: the limit on @requests
 * @reported: how many events the process has read, and must acknowledge
 * @connecting: a command is inside rdma_connect(), which can wait for the peer
 * @unwanted: a command is waiting to destroy it
 * @spare: memory for the next event; under the handler mutex
 * @removal: destroys @id when the device goes
 * @rcu: commands look up @handle without a lock
 */
struct ucma_context {
	u32 handle;
	struct kref ref;
	struct ucma_user *user;
	struct mutex mutex;	/* commands */
	struct rdma_cm_id *id;
	struct list_head groups;
	u64 uid;
	struct ucma_event *spare;
	bool dead;
	bool removed;

	bool connecting;
	bool unwanted;
	u32 unread;
	u32 requests;
	u32 backlog;
	u32 reported;
	struct ucma_file *file;
	struct list_head events;
	union {
		struct list_head node;
		struct rcu_head rcu;
	};

	struct work_struct removal;
};

/**
 * struct ucma_group - one multicast join
 * @handle: the process's name for it, and rdma_cm's context for its events
 * @reported: as in a context, and under the same lock
 * @uid: the process's tag on its events
 * @ctx: the id that joined
 * @ctx_handle: its handle, for a command that has not pinned it
 * @node: in the context's groups
 * @addr: the group's address
 * @rcu: the event handler looks up @handle without a lock
 */
struct ucma_group {
	u32 handle;
	u32 reported;
	u64 uid;
	struct ucma_context *ctx;
	u32 ctx_handle;
	struct list_head node;
	struct sockaddr_storage addr;
	struct rcu_head rcu;
};

/**
 * struct ucma_call - one command, as cmd.c hands it to its function
 * @filp: the file that it was written to
 * @file: the same
 * @ctx: the context that it names, locked, if its table entry asks for that
 * @out_size: room for the answer; the function may lower it
 * @long_out: an answer of @out_size in place of @out, which cmd.c frees
 * @in: the arguments
 * @out: the answer, zeroed beforehand
 */
struct ucma_call {
	struct file *filp;
	struct ucma_file *file;
	struct ucma_context *ctx;
	size_t out_size;
	void *long_out;
	union ucma_in {
		struct rdma_ucm_create_id create;
		struct rdma_ucm_destroy_id destroy;
		struct rdma_ucm_migrate_id migrate;
		struct rdma_ucm_get_event get_event;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_bind bind;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_resolve_addr resolve_addr;
		struct rdma_ucm_resolve_route resolve_route;
		struct rdma_ucm_resolve_ib_service resolve_service;
		struct rdma_ucm_write_cm_event write_event;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_disconnect disconnect;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_init_qp_attr qp_attr;
		struct rdma_ucm_query query;
		struct rdma_ucm_set_option option;
		struct rdma_ucm_join_ip_mcast join_ip;
		struct rdma_ucm_join_mcast join;
	} in;
	union ucma_out {
		u32 handle;
		u32 reported;
		struct ib_uverbs_qp_attr qp_attr;
		struct rdma_ucm_query_route_resp route;
		struct rdma_ucm_query_addr_resp addr;
		struct rdma_ucm_query_path_resp paths;
		u8 room_for_paths[struct_size_t(struct rdma_ucm_query_path_resp,
						path_data, 2)];
	} out;
};

/* file.c */
extern const struct file_operations ucma_file_ops;
extern struct workqueue_struct *ucma_wq;
extern unsigned int ucma_max_backlog;

/* user.c */
extern int ucma_max_user_ids;
void ucma_users_init(void);
struct ucma_user *ucma_user_get(void);
void ucma_user_put(struct ucma_user *user);
int ucma_user_limit(const struct ucma_user *user);
int ucma_user_charge(struct ucma_user *user, struct net *net);
void ucma_user_uncharge(struct ucma_user *user);

/* cmd.c */
ssize_t ucma_cmd_write(struct file *filp, const char __user *buf, size_t len,
		       loff_t *pos);

/* ctx.c */
extern const struct rdma_layer ucma_layer;
struct ucma_context *ucma_ctx_alloc(struct ucma_user *user, struct net *net, gfp_t gfp);
void ucma_ctx_free(struct ucma_context *ctx);
void ucma_ctx_publish(struct ucma_context *ctx, struct ucma_file *file);
struct ucma_context *ucma_ctx_lock(struct ucma_file *file, u32 handle);
void ucma_ctx_unlock(struct ucma_context *ctx);
void ucma_ctx_device_removed(struct ucma_context *ctx);
u32 ucma_ctx_destroy(struct ucma_context *ctx);
void ucma_ctx_report(struct rdma_cm_id *id, bool passive,
		     enum rdma_reason reason, int code);
int ucma_create_id(struct ucma_call *call);
int ucma_destroy_id(struct ucma_call *call);
int ucma_migrate_id(struct ucma_call *call);

/* event.c */
bool ucma_event_prepare(struct rdma_cm_id *id);
int ucma_event_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);
int ucma_events_check_room(struct ucma_context *ctx);
int ucma_events_post(struct ucma_context *ctx, u32 type, u32 status, u64 argument);
void ucma_events_move(struct ucma_context *ctx, struct ucma_file *to);
void ucma_events_purge(struct ucma_context *ctx, struct ucma_group *only);
int ucma_get_event(struct ucma_call *call);

/* conn.c */
bool ucma_bind_ip_valid(union ucma_in *in);
bool ucma_bind_valid(union ucma_in *in);
bool ucma_resolve_ip_valid(union ucma_in *in);
bool ucma_resolve_addr_valid(union ucma_in *in);
bool ucma_connect_valid(union ucma_in *in);
bool ucma_reject_valid(union ucma_in *in);
int ucma_bind_ip(struct ucma_call *call);
int ucma_bind(struct ucma_call *call);
int ucma_resolve_ip(struct ucma_call *call);
int ucma_resolve_addr(struct ucma_call *call);
int ucma_resolve_route(struct ucma_call *call);
int ucma_listen(struct ucma_call *call);
int ucma_connect(struct ucma_call *call);
int ucma_accept(struct ucma_call *call);
int ucma_reject(struct ucma_call *call);
int ucma_disconnect(struct ucma_call *call);
int ucma_notify(struct ucma_call *call);

/* option.c */
int ucma_set_option(struct ucma_call *call);

/* query.c */
bool ucma_init_qp_attr_valid(union ucma_in *in);
int ucma_init_qp_attr(struct ucma_call *call);
int ucma_query_route(struct ucma_call *call);
int ucma_query(struct ucma_call *call);

/* service.c */
int ucma_resolve_service(struct ucma_call *call);
int ucma_query_services(struct ucma_call *call);
bool ucma_write_event_valid(union ucma_in *in);
int ucma_write_event(struct ucma_call *call);

/* multicast.c */
struct ucma_group *ucma_group_find(struct ucma_context *ctx, u32 handle);
void ucma_groups_free(struct ucma_context *ctx);
bool ucma_join_ip_valid(union ucma_in *in);
bool ucma_join_valid(union ucma_in *in);
int ucma_join_ip(struct ucma_call *call);
int ucma_join(struct ucma_call *call);
int ucma_leave(struct ucma_call *call);

#endif /* _UCMA_H */
