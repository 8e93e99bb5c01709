// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which input a message is for an id, and what is owed to a message that is for
 * none.  All the conditions that the table leaves out are here.  Pure.
 */
#include "fsm.h"

static enum cm_input cm_classify_rej(const struct cm_view *view, const struct cm_msg *rej)
{
	bool stale = rej->code == CM_REJ_STALE;

	if (cm_awaits_rep(view->state)) {
		/* It takes back a REP that was lost.  Like stock, ask again. */
		if (rej->subject != CM_ABOUT_REQ && rej->local_id)
			return CM_IN_FOREIGN;
		if (stale && view->may_retry)
			return CM_IN_REJ_STALE_EARLY;
	} else if (rej->subject == CM_ABOUT_REQ && rej->code != CM_REJ_TIMEOUT) {
		/* It is about a late copy of our REQ. */
		return CM_IN_FOREIGN;
	} else if (rej->local_id != view->remote_id) {
		return CM_IN_FOREIGN;
	}

	/* A LAP shows that the peer is past the point where it may reject. */
	if (view->state == CM_ESTABLISHED && view->lap_seen)
		return CM_IN_FOREIGN;
	return stale ? CM_IN_REJ_STALE : CM_IN_REJ;
}

static enum cm_input cm_classify_dreq(const struct cm_view *view, const struct cm_msg *dreq)
{
	if (dreq->qpn != view->local_qpn)
		return CM_IN_DREQ_WRONG_QPN;
	if (view->state == CM_DREQ_RCVD && view->drep_overdue)
		return CM_IN_DREQ_OVERDUE;
	return CM_IN_DREQ;
}

/* @msg names the id, or holds its key. */
enum cm_input cm_classify(const struct cm_view *view, const struct cm_msg *msg)
{
	if (msg->kind == CM_SIDR_REP)
		return CM_IN_SIDR_REP;
	if (msg->kind == CM_REJ)
		return cm_classify_rej(view, msg);
	if (msg->kind == CM_MRA && msg->subject == CM_ABOUT_REQ)
		return CM_IN_MRA_OF_REQ;
	if (msg->kind == CM_REP && cm_awaits_rep(view->state))
		return CM_IN_REP;

	if (msg->local_id != view->remote_id)
		return CM_IN_FOREIGN;

	switch (msg->kind) {
	case CM_REQ:
	case CM_SIDR_REQ:
		return CM_IN_REQ_AGAIN;
	case CM_MRA:
		return msg->subject == CM_ABOUT_REP ? CM_IN_MRA_OF_REP : CM_IN_FOREIGN;
	case CM_REP:
		return CM_IN_REP_AGAIN;
	case CM_RTU:
		return CM_IN_RTU;
	case CM_DREQ:
		return cm_classify_dreq(view, msg);
	case CM_DREP:
		return CM_IN_DREP;
	default:
		return CM_IN_FOREIGN;
	}
}

/* What an MRA or a REJ that is sent in @state is about. */
enum cm_subject cm_subject_in(enum cm_state state)
{
	switch (state) {
	case CM_REQ_RCVD:
	case CM_MRA_REQ_SENT:
		return CM_ABOUT_REQ;
	case CM_REP_RCVD:
	case CM_MRA_REP_SENT:
		return CM_ABOUT_REP;
	default:
		return CM_ABOUT_OTHER;
	}
}

/* A bare answer to @msg, which needs no id. */
void cm_answer_init(struct cm_msg *answer, enum cm_kind kind, const struct cm_msg *msg)
{
	*answer = (struct cm_msg){
		.kind = kind,
		.tid = msg->tid,
		.local_id = msg->remote_id,
		.remote_id = msg->local_id,
		.service_id = msg->service_id,
		.subject = msg->kind == CM_REP ? CM_ABOUT_REP : CM_ABOUT_REQ,
		.code = kind == CM_REJ ? CM_REJ_UNKNOWN_ID : 0,
	};
}

/*
 * Two messages leave their sender waiting.  A REP that is for no id accepts a
 * phantom: a copy of a REQ that arrived after the request had ended.
 */
bool cm_answer_foreign(struct cm_msg *answer, const struct cm_msg *msg)
{
	if (msg->kind != CM_DREQ && msg->kind != CM_REP)
		return false;
	cm_answer_init(answer, msg->kind == CM_DREQ ? CM_DREP : CM_REJ, msg);
	return true;
}
