/* SPDX-License-Identifier: GPL-2.0-only */
/* A one-port InfiniBand adapter that is cabled to itself and to a subnet administrator. */
#ifndef _CMA_TESTS_FAKE_HCA_H
#define _CMA_TESTS_FAKE_HCA_H

#include <rdma/ib_sa.h>

#define FAKE_LID	7
#define FAKE_MLID	0xc001
#define FAKE_SL		2
#define FAKE_PKEY	0xffff

enum fake_sa_mood {
	FAKE_SA_GRANTS,
	FAKE_SA_REFUSES,
	FAKE_SA_IS_SILENT,
};

struct fake_hca {
	struct ib_device ib;
	struct net_device *ipoib;	/* "fakeib", which is down and has no address */
	enum fake_sa_mood mood;
	struct sa_path_rec asked;	/* the latest path query */
	atomic_t members;		/* multicast joins less leaves */
};

extern const union ib_gid fake_gid, fake_broadcast_mgid;

struct fake_hca *fake_hca_add(bool is_switch);
void fake_hca_remove(struct fake_hca *hca);

#endif /* _CMA_TESTS_FAKE_HCA_H */
