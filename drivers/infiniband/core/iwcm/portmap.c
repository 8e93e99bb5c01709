// SPDX-License-Identifier: GPL-2.0-only
/*
 * The conversation with iwpmd, and the mappings that it holds for us.  Without
 * a daemon, or when it fails, a port is used as it is.
 *
 * No send waits for room in the daemon's socket, so a stopped daemon cannot
 * hold up a teardown.  What must reach it waits in the outbox instead: the
 * replay for a new daemon, then the removals.  daemon_mutex guards everything
 * here, and is never held while waiting.
 */
#include <linux/delay.h>
#include <linux/sched/signal.h>
#include <net/net_namespace.h>

#include "iwcm.h"
#include "portmap.h"
#include "portmap_nl.h"

#define RETRY_DELAY	msecs_to_jiffies(20)

enum daemon_state {
	DAEMON_UNKNOWN,		/* it may have started before this module */
	DAEMON_ABSENT,		/* until it next speaks */
	DAEMON_ANNOUNCED,	/* it answers only once we have registered */
	DAEMON_READY,
};

struct iwcm_mapping {
	struct list_head node;
	bool told;		/* the present daemon knows of it */
	u32 flags;
	struct sockaddr_storage local;
	struct sockaddr_storage mapped;
};

/* A task that waits for an answer, which replaces its message. */
struct question {
	struct list_head node;
	wait_queue_head_t wait;
	struct iwcm_id *id;
	struct iwcm_pm_msg *msg;
};

static void iwcm_outbox_retry(struct work_struct *work);

static DEFINE_MUTEX(daemon_mutex);
static DECLARE_DELAYED_WORK(outbox_work, iwcm_outbox_retry);
static LIST_HEAD(questions);
static LIST_HEAD(told_mappings);
static LIST_HEAD(to_replay);
static LIST_HEAD(to_remove);

static struct {
	enum daemon_state state;
	u32 portid;		/* 0 if there is nobody to send to */
	u16 version;
	u32 our_seq;
	u32 its_seq;
	bool replaying;
	u32 replayed;
} daemon;

static void iwcm_drop_removals(void)
{
	struct iwcm_mapping *mapping, *next;

	list_for_each_entry_safe(mapping, next, &to_remove, node)
		kfree(mapping);
	INIT_LIST_HEAD(&to_remove);
}

/* Returns 0, -ESRCH if there is no daemon, or -EAGAIN. */
static int iwcm_portmap_send(struct iwcm_pm_msg *msg)
{
	struct sk_buff *skb;
	int ret;

	lockdep_assert_held(&daemon_mutex);

	if (msg->op != RDMA_NL_IWPM_REG_PID && !daemon.portid)
		return -ESRCH;
	msg->seq = ++daemon.our_seq;
	msg->echo = daemon.its_seq;
	msg->version = daemon.version;
	skb = iwcm_pm_encode(msg);
	if (!skb)
		return -EAGAIN;

	if (daemon.portid)
		ret = rdma_nl_unicast(&init_net, skb, daemon.portid);
	else
		ret = rdma_nl_multicast(&init_net, skb, RDMA_NL_GROUP_IWPM, GFP_KERNEL);
	if (!ret || ret == -EAGAIN)
		return ret;

	WRITE_ONCE(daemon.state, DAEMON_ABSENT);
	daemon.portid = 0;
	return -ESRCH;
}

static int iwcm_send_mapping(unsigned int op, const struct iwcm_mapping *mapping)
{
	struct iwcm_pm_msg msg = {
		.op		= op,
		.flags		= mapping->flags,
		.local		= mapping->local,
		.mapped_local	= mapping->mapped,
	};

	return iwcm_portmap_send(&msg);
}

static int iwcm_outbox_replay(void)
{
	struct iwcm_pm_msg total = { .op = RDMA_NL_IWPM_MAPINFO_NUM };
	struct iwcm_mapping *mapping, *next;
	int ret;

	list_for_each_entry_safe(mapping, next, &to_replay, node) {
		ret = iwcm_send_mapping(RDMA_NL_IWPM_MAPINFO, mapping);
		if (ret)
			return ret;
		mapping->told = true;
		list_move_tail(&mapping->node, &told_mappings);
		daemon.replayed++;
	}
	total.count = daemon.replayed;
	ret = iwcm_portmap_send(&total);
	if (!ret)
		daemon.replaying = false;
	return ret;
}

/* Returns 0 once the outbox is empty, or as iwcm_portmap_send(). */
static int iwcm_outbox_flush(void)
{
	int ret = daemon.replaying ? iwcm_outbox_replay() : 0;
	struct iwcm_mapping *mapping;

	while (!ret && !list_empty(&to_remove)) {
		mapping = list_first_entry(&to_remove, struct iwcm_mapping, node);
		ret = iwcm_send_mapping(RDMA_NL_IWPM_REMOVE_MAPPING, mapping);
		if (!ret) {
			list_del(&mapping->node);
			kfree(mapping);
		}
	}

	if (ret == -EAGAIN)
		queue_delayed_work(iwcm_wq, &outbox_work, RETRY_DELAY);
	else if (ret)
		iwcm_drop_removals();
	return ret;
}

static void iwcm_outbox_retry(struct work_struct *work)
{
	guard(mutex)(&daemon_mutex);
	iwcm_outbox_flush();
}

/* A question waits behind the outbox, which may free the port that it asks for. */
static int iwcm_question_send(struct question *question, unsigned long deadline)
{
	int ret;

	for (;;) {
		scoped_guard(mutex, &daemon_mutex) {
			ret = iwcm_outbox_flush();
			if (ret != -EAGAIN)
				ret = iwcm_portmap_send(question->msg);
			if (!ret)
				list_add_tail(&question->node, &questions);
		}
		if (ret != -EAGAIN || time_after_eq(jiffies, deadline))
			return ret;
		if (fatal_signal_pending(current) || READ_ONCE(question->id->interruption))
			return -EINTR;
		schedule_timeout_killable(RETRY_DELAY);
	}
}

/*
 * Send @msg and overwrite it with the answer.  Returns 0; -ESRCH or -EAGAIN if
 * it was not sent; -ETIMEDOUT if it was not answered; or -EINTR if the task was
 * killed or the connect of @id was interrupted.
 */
static int iwcm_portmap_ask(struct iwcm_id *id, struct iwcm_pm_msg *msg, unsigned long deadline)
{
	struct question question = { .id = id, .msg = msg };
	long left;
	int ret;

	init_waitqueue_head(&question.wait);
	ret = iwcm_question_send(&question, deadline);
	if (ret)
		return ret;

	left = max_t(long, deadline - jiffies, 1);
	left = wait_event_killable_timeout(question.wait, list_empty(&question.node) ||
					   READ_ONCE(id->interruption), left);

	guard(mutex)(&daemon_mutex);
	if (list_empty(&question.node))
		return 0;
	list_del(&question.node);
	return left ? -EINTR : -ETIMEDOUT;
}

static bool iwcm_answer_fits(const struct iwcm_pm_msg *answer,
			     const struct iwcm_pm_msg *asked)
{
	if (answer->op == RDMA_NL_IWPM_HANDLE_ERR)
		return true;
	return answer->op == asked->op &&
	       iwcm_addr_equal(&answer->local, &asked->local) &&
	       iwcm_addr_equal(&answer->remote, &asked->remote);
}

static int iwcm_receive_answer(const struct iwcm_pm_msg *answer)
{
	struct question *question;

	list_for_each_entry(question, &questions, node) {
		if (question->msg->seq != answer->echo)
			continue;
		if (!iwcm_answer_fits(answer, question->msg))
			break;
		*question->msg = *answer;
		list_del_init(&question->node);
		wake_up(&question->wait);
		return 0;
	}
	return -EINVAL;
}

static int iwcm_daemon_appeared(const struct iwcm_pm_msg *msg, u32 portid,
				enum daemon_state state)
{
	if (msg->version < IWPM_UABI_VERSION_MIN ||
	    (msg->op != RDMA_NL_IWPM_HELLO && strcmp(msg->library, IWCM_PM_LIBRARY)))
		return -EINVAL;
	daemon.portid = portid;
	daemon.version = min_t(u16, msg->version, IWPM_UABI_VERSION);
	WRITE_ONCE(daemon.state, state);
	return 0;
}

/* A new daemon knows nothing, and must reserve our ports again. */
static void iwcm_start_replay(void)
{
	struct iwcm_mapping *mapping;

	iwcm_drop_removals();
	list_for_each_entry(mapping, &told_mappings, node)
		mapping->told = false;
	list_splice_init(&told_mappings, &to_replay);
	daemon.replaying = !list_empty(&to_replay);
	daemon.replayed = 0;
	iwcm_outbox_flush();
}

static int iwcm_portmap_receive(struct iwcm_pm_msg *msg, u32 portid)
{
	int ret;

	guard(mutex)(&daemon_mutex);
	daemon.its_seq = msg->seq;

	switch (msg->op) {
	case RDMA_NL_IWPM_HELLO:
		ret = iwcm_daemon_appeared(msg, portid, DAEMON_ANNOUNCED);
		return ret ?: iwcm_portmap_send(msg);
	case RDMA_NL_IWPM_MAPINFO:
		ret = iwcm_daemon_appeared(msg, portid, DAEMON_ANNOUNCED);
		if (!ret)
			iwcm_start_replay();
		return ret;
	case RDMA_NL_IWPM_MAPINFO_NUM:
		if (msg->count != daemon.replayed)
			rdma_flight_count(&init_net, RDMA_REASON_IW_MAPPER_REFUSED);
		return 0;
	case RDMA_NL_IWPM_REG_PID:
		/* This counts even if the task that asked has stopped waiting. */
		return iwcm_daemon_appeared(msg, portid, DAEMON_READY) ?: iwcm_receive_answer(msg);
	case RDMA_NL_IWPM_QUERY_MAPPING:
		/* So does this. */
		iwcm_silent_forget(&msg->remote);
		return iwcm_receive_answer(msg);
	case RDMA_NL_IWPM_REMOTE_INFO:
		iwcm_silent_forget(&msg->remote);
		return iwcm_peers_add(&msg->mapped_local, &msg->mapped_remote,
				      &msg->remote);
	default:
		return iwcm_receive_answer(msg);
	}
}

/* ib_core hands this client every message as a dump. */
static int iwcm_receive_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct iwcm_pm_msg msg;
	int ret;

	ret = iwcm_pm_decode(cb->nlh, &msg);
	if (!ret)
		ret = iwcm_portmap_receive(&msg, NETLINK_CB(cb->skb).portid);
	if (ret)
		rdma_flight_count(&init_net, ret == -EINVAL ?
				  RDMA_REASON_IW_MAPPER_BAD_MESSAGE : RDMA_REASON_NO_MEMORY);
	return ret;
}

static int iwcm_daemon_register(struct iwcm_id *id, unsigned long deadline)
{
	struct ib_device *device = id->cm.device;
	struct iwcm_pm_msg msg = {
		.op		= RDMA_NL_IWPM_REG_PID,
		.library	= IWCM_PM_LIBRARY,
	};
	int ret;

	strscpy(msg.devname, device->name, sizeof(msg.devname));
	strscpy(msg.ifname, device->iw_ifname, sizeof(msg.ifname));
	ret = iwcm_portmap_ask(id, &msg, deadline);

	guard(mutex)(&daemon_mutex);
	if (daemon.state == DAEMON_READY)
		return 0;
	/* Any user may join the multicast group: wait for a stranger only once. */
	if (ret != -EINTR && daemon.state == DAEMON_UNKNOWN)
		WRITE_ONCE(daemon.state, DAEMON_ABSENT);
	return ret ?: -EPROTO;
}

/* Returns 0 if the daemon can be asked to map a port of @id with @flags. */
static int iwcm_daemon_prepare(struct iwcm_id *id, u32 flags, unsigned long deadline)
{
	enum daemon_state state = READ_ONCE(daemon.state);
	int ret;

	if (state == DAEMON_ABSENT)
		return -ESRCH;
	ret = state == DAEMON_READY ? 0 : iwcm_daemon_register(id, deadline);
	if (ret)
		return ret;

	/* An older daemon would take the very port that the provider needs. */
	guard(mutex)(&daemon_mutex);
	return flags && daemon.version < IWPM_UABI_VERSION ? -ESRCH : 0;
}

static int iwcm_request_mapping(struct iwcm_id *id, unsigned int op, u32 flags,
				unsigned long deadline)
{
	struct iwcm_mapping *mapping __free(kfree) = kmalloc(sizeof(*mapping), GFP_KERNEL);
	struct iwcm_pm_msg msg = { .op = op, .flags = flags, .local = id->cm.local_addr };
	int ret;

	if (!mapping)
		return -ENOMEM;
	if (op == RDMA_NL_IWPM_QUERY_MAPPING)
		msg.remote = id->cm.remote_addr;

	ret = iwcm_portmap_ask(id, &msg, deadline);
	id->mapper_silent = ret == -ETIMEDOUT;
	if (ret == -ESRCH || ret == -EAGAIN)
		return ret;
	if (!ret && (msg.error || msg.op != op)) {
		iwcm_id_report(id, RDMA_REASON_IW_MAPPER_REFUSED, msg.error);
		/* Only a refusal by the peer's daemon leaves our port reserved. */
		if (msg.op != op)
			return 0;
	} else if (!ret) {
		iwcm_addr_adopt(&id->cm.m_local_addr, &msg.mapped_local);
		if (op == RDMA_NL_IWPM_QUERY_MAPPING)
			iwcm_addr_adopt(&id->cm.m_remote_addr, &msg.mapped_remote);
	}

	/* Even without an answer, the daemon may hold a port to give back. */
	mapping->told = true;
	mapping->flags = flags;
	mapping->local = id->cm.local_addr;
	mapping->mapped = id->cm.m_local_addr;
	scoped_guard(mutex, &daemon_mutex)
		list_add_tail(&mapping->node, &told_mappings);
	id->mapping = no_free_ptr(mapping);
	id->cm.mapped = true;
	return ret;
}

/*
 * Fill in the id's mapped addresses.  Takes up to @timeout, of which the answer
 * to @op gets at most @patience.  Returns 0, -ENOMEM or -EINTR.
 */
static int iwcm_portmap_map(struct iwcm_id *id, unsigned int op, unsigned long timeout,
			    unsigned long patience)
{
	bool keep_port = id->cm.device->iw_driver_flags & IW_F_NO_PORT_MAP;
	u32 flags = keep_port ? IWPM_FLAGS_NO_PORT_MAP : 0;
	unsigned long deadline = jiffies + timeout;
	int ret;

	lockdep_assert_held(&id->call_mutex);

	id->cm.m_local_addr = id->cm.local_addr;
	id->cm.m_remote_addr = id->cm.remote_addr;
	ret = iwcm_daemon_prepare(id, flags, deadline);
	if (time_before(jiffies + patience, deadline))
		deadline = jiffies + patience;
	if (!ret)
		ret = iwcm_request_mapping(id, op, flags, deadline);

	if (ret == -ENOMEM || ret == -EINTR)
		return ret;
	if (id->mapper_silent && patience < IWCM_PM_ANSWER_TIMEOUT)
		rdma_flight_count(&init_net, RDMA_REASON_IW_MAPPER_SILENT);
	else if (ret && ret != -ESRCH)
		iwcm_id_report(id, ret == -EPROTO ? RDMA_REASON_IW_MAPPER_REFUSED :
						    RDMA_REASON_IW_MAPPER_SILENT, ret);
	return 0;
}

int iwcm_portmap_listen(struct iwcm_id *id)
{
	return iwcm_portmap_map(id, RDMA_NL_IWPM_ADD_MAPPING, IWCM_PM_ANSWER_TIMEOUT,
				IWCM_PM_ANSWER_TIMEOUT);
}

int iwcm_portmap_connect(struct iwcm_id *id)
{
	unsigned long timeout;

	/* A peer without a daemon never answers: leave time to connect unmapped. */
	scoped_guard(spinlock_irq, &id->lock)
		timeout = (id->deadline - id->started) / 2;
	return iwcm_portmap_map(id, RDMA_NL_IWPM_QUERY_MAPPING,
				min(timeout, IWCM_PM_ANSWER_TIMEOUT),
				iwcm_silent_patience(&id->cm.remote_addr));
}

/* Learn from the result of a connect whether its peer does without a mapper. */
void iwcm_portmap_connect_ended(struct iwcm_id *id, int status)
{
	if (!id->mapper_silent)
		return;
	if (status)
		iwcm_silent_doubt(&id->cm.remote_addr);
	else
		iwcm_silent_confirm(&id->cm.remote_addr);
}

/* Give a new passive id the addresses that the two consumers know. */
void iwcm_portmap_translate(struct iwcm_id *listener, struct iwcm_id *child)
{
	if (iwcm_peers_take(&listener->cm.m_local_addr, &child->cm.remote_addr))
		iwcm_addr_adopt(&child->cm.local_addr, &listener->cm.local_addr);
}

void iwcm_portmap_release(struct iwcm_id *id)
{
	struct iwcm_mapping *mapping = id->mapping;

	if (!mapping)
		return;

	guard(mutex)(&daemon_mutex);
	if (mapping->told) {
		list_move_tail(&mapping->node, &to_remove);
		iwcm_outbox_flush();
	} else {
		list_del(&mapping->node);
		kfree(mapping);
	}
}

/* Whoever speaks as the daemon can redirect connections. */
#define FROM_ADMIN { .dump = iwcm_receive_dump, .flags = RDMA_NL_ADMIN_PERM }

static const struct rdma_nl_cbs receivers[RDMA_NL_IWPM_NUM_OPS] = {
	[RDMA_NL_IWPM_HELLO]		= FROM_ADMIN,
	[RDMA_NL_IWPM_MAPINFO]		= FROM_ADMIN,
	[RDMA_NL_IWPM_MAPINFO_NUM]	= FROM_ADMIN,
	[RDMA_NL_IWPM_REG_PID]		= FROM_ADMIN,
	[RDMA_NL_IWPM_ADD_MAPPING]	= FROM_ADMIN,
	[RDMA_NL_IWPM_QUERY_MAPPING]	= FROM_ADMIN,
	[RDMA_NL_IWPM_HANDLE_ERR]	= FROM_ADMIN,
	[RDMA_NL_IWPM_REMOTE_INFO]	= FROM_ADMIN,
};

void __init iwcm_portmap_init(void)
{
	rdma_nl_register(RDMA_NL_IWCM, receivers);
}

void iwcm_portmap_exit(void)
{
	rdma_nl_unregister(RDMA_NL_IWCM);
	cancel_delayed_work_sync(&outbox_work);
	iwcm_drop_removals();
	iwcm_peers_clear();
	iwcm_silent_clear();
}
