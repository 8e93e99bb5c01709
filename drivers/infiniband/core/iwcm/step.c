// SPDX-License-Identifier: GPL-2.0-only
/*
 * Apply the table.  iwcm_step() is the only writer of an id's state.  Under the
 * lock it prepares, commits, records and queues the event.  It then calls the
 * provider with the lock dropped, because a provider may report the result
 * from inside that call.
 */
#include <linux/sched/signal.h>
#include <linux/wait_bit.h>

#include "iwcm.h"
#include "portmap.h"

/* The table knows where a setup failed; the errno often says why. */
static enum rdma_reason iwcm_refine_reason(enum rdma_reason reason,
					   enum iwcm_input input, int code)
{
	if (input == IWCM_IN_CLOSED && !reason && code)
		return code == -ETIMEDOUT ? RDMA_REASON_IW_NO_ANSWER :
					    RDMA_REASON_IW_RESET;
	if (reason != RDMA_REASON_IW_DRIVER_FAILED)
		return reason;

	switch (code) {
	case -ECONNREFUSED:
		/* Before the call returns, only TCP itself can have refused. */
		return input == IWCM_IN_CALL_FAILED ? RDMA_REASON_NO_LISTENER :
						      RDMA_REASON_REJECTED_BY_PEER;
	case -ECONNRESET:
		return input == IWCM_IN_CALL_FAILED ? RDMA_REASON_IW_CLOSED_IN_SETUP :
						      RDMA_REASON_REJECTED_BY_PEER;
	case -ETIMEDOUT:
		return RDMA_REASON_IW_NO_ANSWER;
	case -EHOSTUNREACH:
	case -ENETUNREACH:
		return RDMA_REASON_IW_UNREACHABLE;
	case -EADDRINUSE:
		return RDMA_REASON_IW_PORT_IN_USE;
	case -EADDRNOTAVAIL:
		return input == IWCM_IN_CALL_FAILED ? RDMA_REASON_IW_SOURCE_REFUSED : reason;
	case -ECONNABORTED:
	case -EINTR:
	case -ERESTARTSYS:
		return RDMA_REASON_IW_GIVEN_UP;
	default:
		return reason;
	}
}

/* Claim what the move needs.  Returns why it cannot be made, or 0. */
static enum rdma_reason iwcm_step_prepare(struct iwcm_id *id, const struct iwcm_cell *cell,
					  const struct iwcm_args *args)
{
	struct ib_device *device = id->cm.device;

	if (cell->call == IWCM_CALL_LISTEN) {
		id->backlog = args->backlog;
		rdma_mailbox_set_rank(&id->box, RDMA_RANK_LISTENER);
	}

	if (cell->event == IWCM_EV_REQUEST) {
		/* Such a driver would keep the request for ever. */
		if (id->waiting >= id->backlog && !iwcm_has_quirk(id, RDMA_QUIRK_IGNORES_REFUSAL))
			return RDMA_REASON_BACKLOG_FULL;
		id->waiting++;
	}

	if (iwcm_holds[cell->next].qp && !id->qp) {
		id->qp = device->ops.iw_get_qp(device, args->param->qpn);
		if (!id->qp)
			return RDMA_REASON_IW_NO_SUCH_QP;
		device->ops.iw_add_ref(id->qp);
	}
	return RDMA_REASON_NONE;
}

static void iwcm_switch_timer(struct iwcm_id *id, enum iwcm_state next)
{
	enum iwcm_timer timer = iwcm_holds[next].timer;
	u32 ms = IWCM_CLOSE_TIMEOUT_MS;

	if (timer == iwcm_holds[id->state].timer)
		return;
	if (timer == IWCM_TIMER_NONE) {
		id->deadline = jiffies;
		cancel_delayed_work(&id->timer);
		return;
	}
	if (timer == IWCM_TIMER_SETUP)
		ms = id->timeout_ms ?: IWCM_SETUP_TIMEOUT_MS;
	id->started = jiffies;
	id->deadline = id->started + msecs_to_jiffies(ms);
	mod_delayed_work(iwcm_wq, &id->timer, id->deadline - id->started);
}

/*
 * Change the state.  Returns a reference on the QP if the caller must use or
 * drop one: a close event may release the id's own at any moment.
 */
static struct ib_qp *iwcm_step_commit(struct iwcm_id *id, const struct iwcm_cell *cell)
{
	struct ib_qp *qp = id->qp;

	iwcm_switch_timer(id, cell->next);
	id->state = cell->next;

	if (!iwcm_holds[cell->next].qp) {
		id->qp = NULL;
		return qp;
	}
	if (cell->call != IWCM_CALL_CLOSE_QP && cell->call != IWCM_CALL_ABORT_QP)
		return NULL;
	id->cm.device->ops.iw_add_ref(qp);
	return qp;
}

static void iwcm_post_event(struct iwcm_id *id, const struct iwcm_cell *cell,
			    const struct iwcm_args *args, int status)
{
	const struct iw_cm_event *event = args->event;
	struct iwcm_id *subject = args->child ?: id;
	struct iwcm_notice *notice = &subject->opening;

	switch (cell->event) {
	case IWCM_EV_REQUEST:
		notice->type = IW_CM_EVENT_CONNECT_REQUEST;
		break;
	case IWCM_EV_REPLY:
		notice->type = IW_CM_EVENT_CONNECT_REPLY;
		if (!status) {
			id->cm.m_local_addr = event->local_addr;
			id->cm.m_remote_addr = event->remote_addr;
		}
		break;
	case IWCM_EV_ESTABLISHED:
		notice = &id->established;
		notice->type = IW_CM_EVENT_ESTABLISHED;
		break;
	case IWCM_EV_CLOSE:
		notice = &id->closed;
		notice->type = IW_CM_EVENT_CLOSE;
		break;
	default:
		return;
	}

	notice->status = status;
	if (event && event->event == notice->type) {
		notice->ird = event->ird;
		notice->ord = event->ord;
		if (notice == &subject->opening && event->private_data) {
			subject->private_data_len = event->private_data_len;
			memcpy(subject->private_data, event->private_data,
			       event->private_data_len);
		}
	}
	/* The mailbox closes only in DESTROYED, where no cell has an event. */
	rdma_mailbox_post(&id->box, &notice->letter);
}

/*
 * siw makes its TCP connection inside the call, and waits two minutes for a
 * silent peer.  Its wait is interruptible, so end it the way that task work
 * would: with the flag that counts as a signal but delivers none.  A wait for
 * the port mapper needs only to be woken.
 */
void iwcm_interrupt_connect(struct iwcm_id *id, int error)
{
	lockdep_assert_held(&id->lock);

	if (id->interruption)
		return;
	WRITE_ONCE(id->interruption, error);
	if (!id->connector)
		return;
	if (iwcm_has_quirk(id, RDMA_QUIRK_BLOCKING_CONNECT))
		set_tsk_thread_flag(id->connector, TIF_NOTIFY_SIGNAL);
	wake_up_process(id->connector);
}

static int iwcm_call_connect(struct iwcm_id *id, struct iw_cm_conn_param *param)
{
	int ret;

	scoped_guard(spinlock_irq, &id->lock) {
		if (id->interruption)
			return id->interruption;
		id->connector = current;
	}

	ret = iwcm_portmap_connect(id);
	if (!ret) {
		ret = id->cm.device->ops.iw_connect(&id->cm, param);
		if (ret)
			iwcm_portmap_connect_ended(id, ret);
	}

	guard(spinlock_irq)(&id->lock);
	id->connector = NULL;
	if (!id->interruption)
		return ret;
	/* A user task clears the flag itself, and may have other work behind it. */
	if (current->flags & PF_KTHREAD)
		clear_notify_signal();
	return ret ? id->interruption : 0;
}

static int iwcm_call_accept(struct iwcm_id *id, struct iw_cm_conn_param *param)
{
	int ret = id->cm.device->ops.iw_accept(&id->cm, param);

	if (!ret)
		iwcm_siw_accepted(id);
	return ret;
}

/*
 * A call that fails has no events, even if the provider sent some from inside
 * it.  The caller may then destroy the id under a lock that its callback takes.
 */
static int iwcm_call_setup(struct iwcm_id *id, enum iwcm_call call,
			   struct iw_cm_conn_param *param)
{
	int ret;

	rdma_mailbox_pause(&id->box);
	ret = call == IWCM_CALL_CONNECT ? iwcm_call_connect(id, param) :
					  iwcm_call_accept(id, param);
	if (!ret)
		rdma_mailbox_resume(&id->box);
	return ret;
}

/* The QP may be closing already, so a failure means nothing. */
static int iwcm_call_modify_qp(struct ib_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	ib_modify_qp(qp, &attr, IB_QP_STATE);
	return 0;
}

static int iwcm_call_provider(struct iwcm_id *id, enum iwcm_call call,
			      const struct iwcm_args *args, struct ib_qp *qp)
{
	const struct ib_device_ops *ops = &id->cm.device->ops;
	struct iw_cm_conn_param *param = args->param;

	lockdep_assert_held(&id->call_mutex);

	switch (call) {
	case IWCM_CALL_LISTEN:
		iwcm_siw_note_listener(id);
		return iwcm_portmap_listen(id) ?:
		       ops->iw_create_listen(&id->cm, args->backlog);
	case IWCM_CALL_STOP_LISTENING:
		if (!iwcm_siw_clear_dropped(id))
			ops->iw_destroy_listen(&id->cm);
		return iwcm_step(id, IWCM_IN_STOPPED, args);
	case IWCM_CALL_CONNECT:
	case IWCM_CALL_ACCEPT:
		return iwcm_call_setup(id, call, param);
	case IWCM_CALL_REJECT:
		if (param)
			return ops->iw_reject(&id->cm, param->private_data,
					      param->private_data_len);
		ops->iw_reject(&id->cm, NULL, 0);
		return 0;
	case IWCM_CALL_CLOSE_QP:
		/* iWARP's CLOSING state has no name of its own in the verbs. */
		return iwcm_call_modify_qp(qp, IB_QPS_SQD);
	case IWCM_CALL_ABORT_QP:
		return iwcm_call_modify_qp(qp, IB_QPS_ERR);
	default:
		return 0;
	}
}

/* The locked half of a step.  Returns the cell that it followed. */
static struct iwcm_cell iwcm_step_decide(struct iwcm_id *id, enum iwcm_input input,
					 const struct iwcm_args *args, struct ib_qp **qp)
{
	enum iwcm_state from = id->state;
	struct iwcm_cell cell = iwcm_table[from][input];
	enum rdma_reason obstacle;
	int code;

	lockdep_assert_held(&id->lock);

	/* A timer that fired late must not end the wait that followed its own. */
	if (input == IWCM_IN_TIMEOUT && time_before(jiffies, id->deadline))
		return (struct iwcm_cell){ .verdict = IWCM_IGNORE };

	obstacle = cell.verdict == IWCM_ACT ? iwcm_step_prepare(id, &cell, args) : 0;
	if (obstacle)
		cell = (struct iwcm_cell){
			.verdict = IWCM_REFUSE,
			.error = args->child ? -ENOMEM : -EINVAL,
			.reason = obstacle,
		};

	code = cell.error ?: args->event ? args->event->status : args->error;
	if (input == IWCM_IN_PEER_CLOSING && args->event)
		id->close_status = args->event->status;
	else if (input == IWCM_IN_CLOSED && !code)
		code = id->close_status;
	if (cell.verdict == IWCM_ACT) {
		cell.reason = iwcm_refine_reason(cell.reason, input, code);
		*qp = iwcm_step_commit(id, &cell);
		iwcm_post_event(id, &cell, args, code);
	}
	if (cell.reason && (cell.verdict == IWCM_ACT ||
			    cell.reason == RDMA_REASON_IW_NO_SUCH_QP))
		rdma_trail_blame(&id->trail, cell.reason, code);
	rdma_trail_add(&id->trail, from, input, id->state, cell.reason, code);
	return cell;
}

/**
 * iwcm_step - feed one input to an id
 * @id: the id, which the caller has pinned
 * @input: the input
 * @args: what comes with it
 *
 * Context: Any for the provider's events; call_mutex held for the other inputs.
 * Return: 0, the table's refusal, or the provider's error.
 */
int iwcm_step(struct iwcm_id *id, enum iwcm_input input,
	      const struct iwcm_args *args)
{
	struct ib_qp *qp = NULL;
	struct iwcm_cell cell;
	int ret = 0;

	scoped_guard(spinlock_irqsave, &id->lock)
		cell = iwcm_step_decide(id, input, args, &qp);
	if (args->event) {
		/* The new state, before the test for a waiter in iwcm_await_provider(). */
		smp_mb();
		wake_up_var(&id->state);
	}

	if (cell.verdict == IWCM_REFUSE) {
		if (args->child)
			iwcm_id_report_refusal(args->child, cell.reason, cell.error);
		else if (args->event)
			iwcm_id_report(id, cell.reason, args->event->event);
		return cell.error;
	}

	if (cell.call)
		ret = iwcm_call_provider(id, cell.call, args, qp);
	/* At once, not at delivery: destroying the QP waits for this. */
	if (qp)
		qp->device->ops.iw_rem_ref(qp);
	if (ret)
		iwcm_step(id, IWCM_IN_CALL_FAILED, &(struct iwcm_args){ .error = ret });
	return ret;
}

static bool iwcm_is_setting_up(struct iwcm_id *id)
{
	guard(spinlock_irq)(&id->lock);
	return id->state == IWCM_CONNECTING || id->state == IWCM_ACCEPTING;
}

/*
 * No verb ends a setup.  A move to error does on siw, but an adapter goes on
 * regardless, and may then never flush the QP or let go of it.  So there an input
 * that would abort waits for the adapter's result, as on stock, and a time-out is
 * left to the adapter.  Returns whether @input still applies.
 */
static bool iwcm_await_provider(struct iwcm_id *id, enum iwcm_input input)
{
	lockdep_assert_held(&id->call_mutex);

	if (iwcm_has_quirk(id, RDMA_QUIRK_BLOCKING_CONNECT) || !iwcm_is_setting_up(id))
		return true;
	if (input == IWCM_IN_TIMEOUT)
		return false;
	wait_var_event(&id->state, !iwcm_is_setting_up(id));
	return true;
}

/* As iwcm_step(), for an input that may call the provider. */
int iwcm_step_may_sleep(struct iwcm_id *id, enum iwcm_input input,
			const struct iwcm_args *args)
{
	const struct iwcm_cell *in_connect = &iwcm_table[IWCM_CONNECTING][input];
	bool aborts = in_connect->call == IWCM_CALL_ABORT_QP;
	int ret = 0;

	/* An input that ends a connect must not queue behind it. */
	if (aborts) {
		guard(spinlock_irq)(&id->lock);
		if (id->state == IWCM_CONNECTING)
			iwcm_interrupt_connect(id, in_connect->error ?: -ECONNABORTED);
	}

	/* A callback for the result may destroy the id before we have unlocked. */
	kref_get(&id->ref);
	scoped_guard(mutex, &id->call_mutex)
		if (!aborts || iwcm_await_provider(id, input))
			ret = iwcm_step(id, input, args);
	iwcm_id_put(id);
	return ret;
}

/* Needs no reference, because destroying the id waits for it. */
void iwcm_step_timer(struct work_struct *work)
{
	struct iwcm_id *id = container_of(work, struct iwcm_id, timer.work);

	if (!iwcm_siw_timer(id))
		iwcm_step_may_sleep(id, IWCM_IN_TIMEOUT, &(struct iwcm_args){});
}
