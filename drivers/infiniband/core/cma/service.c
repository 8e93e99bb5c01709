// SPDX-License-Identifier: GPL-2.0-only
/*
 * From a service's name or number to the port that offers it, by asking the subnet
 * administrator.  This takes the place of resolving an address.
 */
#include "resolve.h"
#include "port.h"
#include "report.h"

#define CMA_SERVICE_TIMEOUT_MS 2000

/* The first offer becomes the destination, and the consumer can read them all. */
static void cma_service_adopt(struct cma_id *id)
{
	const struct sa_service_rec *first = id->services;
	union cma_addr dst = {
		.sib = { .sib_family = AF_IB, .sib_pkey = first->pkey, .sib_sid = first->id },
	};
	union ib_gid gid;

	memcpy(&gid, first->gid, sizeof(gid));
	memcpy(&dst.sib.sib_addr, &gid, sizeof(gid));
	cma_port_set_address(id, cma_dst(id), &dst.sa);
	rdma_addr_set_dgid(cma_link(id), &gid);
	ib_addr_set_pkey(cma_link(id), ntohs(first->pkey));
	id->pub.route.service_recs = id->services;
	id->pub.route.num_service_recs = id->answer_status;
}

/* The answer's status is a count of records, or an errno. */
static int cma_service_translate(struct cma_id *id, const void *arg, struct rdma_cm_event *event)
{
	id->answer.translate = cma_translate_answer;
	if (id->answer_status > 0) {
		cma_service_adopt(id);
		return cma_event_step(id, event, RDMA_CM_EVENT_ADDRINFO_RESOLVED, CMA_FOUND);
	}
	event->status = id->answer_status;
	if (!cma_report_subnet(id, event->status))
		cma_report_failure(id, RDMA_REASON_NO_PATH, event->status,
				   "The query was for a service record");
	return cma_event_step(id, event, RDMA_CM_EVENT_ADDRINFO_ERROR, CMA_FALL_BACK);
}

/* Called once for each query, even a cancelled one; the query pins the id. */
static void cma_service_answered(int status, struct sa_service_rec *records, unsigned int count,
				 void *context)
{
	struct cma_id *id = context;

	if (!status && count) {
		id->services = kmemdup_array(records, count, sizeof(*records), GFP_KERNEL);
		status = id->services ? count : -ENOMEM;
	}
	cma_sa_query_end(id, status ?: -ENOENT);
}

static int cma_service_ask(struct cma_id *id, const struct rdma_ucm_ib_service *service)
{
	struct sa_service_rec wanted = {};
	ib_sa_comp_mask fields = 0;
	int ret;

	if (service->flags & RDMA_USER_CM_IB_SERVICE_FLAG_NAME) {
		fields |= IB_SA_SERVICE_REC_SERVICE_NAME;
		/* A name that fills the field has no NUL. */
		memcpy(wanted.name, service->service_name,
		       strnlen(service->service_name, sizeof(wanted.name)));
	}
	if (service->flags & RDMA_USER_CM_IB_SERVICE_FLAG_ID) {
		fields |= IB_SA_SERVICE_REC_SERVICE_ID;
		wanted.id = cpu_to_be64(service->service_id);
	}

	id->answer.translate = cma_service_translate;
	cma_sa_query_begin(id);
	ret = ib_sa_service_rec_get(&cma_sa_client, id->pub.device, id->pub.port_num, &wanted,
				    fields, CMA_SERVICE_TIMEOUT_MS, GFP_KERNEL,
				    cma_service_answered, id, &id->sa_query);
	if (ret < 0)
		id->answer.translate = cma_translate_answer;
	return cma_sa_query_sent(id, ret);
}

/**
 * rdma_resolve_ib_service - find the port that offers an InfiniBand service
 * @id: bound to a GID
 * @ibs: the service's name, its number, or both
 *
 * Success is followed by ADDRINFO_RESOLVED, after which the route can be resolved,
 * or by ADDRINFO_ERROR.  After an error of either kind the id may try again.
 *
 * Context: Process; may be the handler.
 * Return: 0; -EINVAL; -EOPNOTSUPP off InfiniBand; -EAFNOSUPPORT for an id that is
 * bound to an IP address; or the query's errno.
 */
int rdma_resolve_ib_service(struct rdma_cm_id *id, struct rdma_ucm_ib_service *ibs)
{
	struct cma_id *cma = to_cma_id(id);
	int ret = id->device ? cma_id_begin(cma, CMA_RESOLVE_SERVICE) : -EINVAL;

	if (ret)
		return ret;
	if (!rdma_cap_ib_sa(id->device, id->port_num))
		ret = -EOPNOTSUPP;
	else
		ret = cma_addr_is_ib(cma_src(cma)) ? cma_service_ask(cma, ibs) : -EAFNOSUPPORT;
	if (ret)
		cma_id_step(cma, CMA_FALL_BACK);
	return ret;
}
EXPORT_SYMBOL(rdma_resolve_ib_service);
