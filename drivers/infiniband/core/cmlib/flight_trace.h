/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdma_flight

#if !defined(_CMLIB_FLIGHT_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _CMLIB_FLIGHT_TRACE_H

#include <linux/tracepoint.h>

#include "flight.h"

/* Unlike __assign_str(), this takes the same arguments on every kernel. */
#define flight_assign(name, text) \
	strscpy(__get_str(name), text, __get_dynamic_array_len(name))

/* Every drop, refusal and failure, with a report or without. */
TRACE_EVENT(rdma_flight_count,
	    TP_PROTO(const struct net *net, enum rdma_reason reason),
	    TP_ARGS(net, reason),
	    TP_STRUCT__entry(__field(u32, netns)
			     __string(reason, flight_reason(reason)->name)),
	    TP_fast_assign(__entry->netns = net->ns.inum;
			   flight_assign(reason, flight_reason(reason)->name);),
	    TP_printk("netns=%u reason=%s", __entry->netns, __get_str(reason))
);

/* Every report, before sampling and folding. */
TRACE_EVENT(rdma_flight_report,
	    TP_PROTO(const struct net *net, const struct flight_key *key, const char *layer,
		     const char *device, const char *local, const char *peer, const char *detail),
	    TP_ARGS(net, key, layer, device, local, peer, detail),
	    TP_STRUCT__entry(__field(u32, netns)
			     __field(s32, code)
			     __string(layer, layer)
			     __string(reason, flight_reason(key->reason)->name)
			     __string(device, device)
			     __string(local, local)
			     __string(peer, peer)
			     __string(detail, detail)),
	    TP_fast_assign(__entry->netns = net->ns.inum;
			   __entry->code = key->code;
			   flight_assign(layer, layer);
			   flight_assign(reason, flight_reason(key->reason)->name);
			   flight_assign(device, device);
			   flight_assign(local, local);
			   flight_assign(peer, peer);
			   flight_assign(detail, detail);),
	    TP_printk("netns=%u layer=%s reason=%s code=%d device=%s local=%s peer=%s detail=%s",
		      __entry->netns, __get_str(layer), __get_str(reason),
		      __entry->code, __get_str(device), __get_str(local),
		      __get_str(peer), __get_str(detail))
);

#endif /* _CMLIB_FLIGHT_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE flight_trace
#include <trace/define_trace.h>
