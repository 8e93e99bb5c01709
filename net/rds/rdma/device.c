// SPDX-License-Identifier: GPL-2.0-only
/* The devices that can carry RDS.  One that is removed first ends its links. */
#include "rdma.h"

static DEFINE_MUTEX(devices_mutex);	/* guards the list, and each device's links */
static LIST_HEAD(devices);
static DECLARE_WAIT_QUEUE_HEAD(link_gone);
static struct ib_client client;

static struct rds_rdma_dev *rds_rdma_dev_find(const struct ib_device *ib)
{
	struct rds_rdma_dev *dev;

	lockdep_assert_held(&devices_mutex);
	list_for_each_entry(dev, &devices, node)
		if (dev->ib == ib)
			return dev;
	return NULL;
}

/* Keeps the device from going until rds_rdma_detach().  False if it is unfit or gone. */
bool rds_rdma_attach(struct rds_rdma_link *rl, struct ib_device *ib)
{
	guard(mutex)(&devices_mutex);
	rl->dev = rds_rdma_dev_find(ib);
	if (!rl->dev)
		return false;
	list_add(&rl->dev_node, &rl->dev->links);
	strscpy(rl->dev_name, ib->name, sizeof(rl->dev_name));
	WRITE_ONCE(rl->link.device, rl->dev_name);
	rl->link.port = rds_rdma_port(&rl->link.key->laddr, rl->dev->iwarp);
	return true;
}

void rds_rdma_detach(struct rds_rdma_link *rl)
{
	if (!rl->dev)
		return;
	scoped_guard(mutex, &devices_mutex) {
		rl->dev->lingerers += rl->lingers;
		list_del(&rl->dev_node);
	}
	wake_up_all(&link_gone);
}

void rds_rdma_lingerer_gone(struct rds_rdma_dev *dev)
{
	scoped_guard(mutex, &devices_mutex)
		dev->lingerers--;
	wake_up_all(&link_gone);
}

static int rds_rdma_ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* Asks the CM which device a local address belongs to, and whether that will do. */
enum rdma_reason rds_rdma_probe(const struct rds_addr *addr, bool *iwarp)
{
	enum rdma_reason reason = RDMA_REASON_RDS_NO_DEVICE;
	union rds_sockaddr local;
	struct rds_rdma_dev *dev;
	struct rdma_cm_id *id;

	id = rdma_create_id(&init_net, rds_rdma_ignore_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return RDMA_REASON_NO_MEMORY;
	rdma_try(rdma_set_reporting, id, RDMA_REPORT_NOTHING);

	rds_sockaddr_fill(&local, &addr->ip, 0, addr->scope);
	if (!rdma_bind_addr(id, &local.sa) && id->device) {
		guard(mutex)(&devices_mutex);
		dev = rds_rdma_dev_find(id->device);
		reason = dev ? RDMA_REASON_NONE : RDMA_REASON_RDS_UNFIT_DEVICE;
		*iwarp = dev && dev->iwarp;
	}
	rdma_destroy_id(id);
	return reason;
}

static void rds_rdma_free_dev(struct kref *ref)
{
	kfree(container_of(ref, struct rds_rdma_dev, ref));
}

void rds_rdma_dev_put(struct rds_rdma_dev *dev)
{
	kref_put(&dev->ref, rds_rdma_free_dev);
}

static bool rds_rdma_dev_is_fit(const struct ib_device *ib)
{
	const struct ib_device_attr *attrs = &ib->attrs;

	return (ib->node_type == RDMA_NODE_IB_CA || ib->node_type == RDMA_NODE_RNIC) &&
	       (attrs->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) &&
	       attrs->max_send_sge >= 2 && attrs->max_qp_wr >= 4 * RDS_RDMA_RX_CHUNK;
}

static int rds_rdma_add_device(struct ib_device *ib)
{
	struct rds_rdma_dev *dev;
	struct ib_pd *pd;

	if (!rds_rdma_dev_is_fit(ib))
		return -EOPNOTSUPP;
	pd = ib_alloc_pd(ib, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	dev = kzalloc(sizeof(*dev), GFP_KERNEL);
	if (!dev) {
		ib_dealloc_pd(pd);
		return -ENOMEM;
	}

	kref_init(&dev->ref);
	dev->ib = ib;
	dev->pd = pd;
	dev->iwarp = ib->node_type == RDMA_NODE_RNIC;
	dev->may_bounce = rdma_may_bounce(ib);
	mutex_init(&dev->mr_mutex);
	INIT_LIST_HEAD(&dev->links);
	INIT_LIST_HEAD(&dev->mrs);
	ib_set_client_data(ib, &client, dev);

	scoped_guard(mutex, &devices_mutex)
		list_add_tail(&dev->node, &devices);
	rds_rdma_rescan();
	return 0;
}

static void rds_rdma_remove_device(struct ib_device *ib, void *data)
{
	struct rds_rdma_dev *dev = data;
	struct rds_rdma_link *rl;

	mutex_lock(&devices_mutex);
	list_del(&dev->node);
	list_for_each_entry(rl, &dev->links, dev_node)
		rds_link_fail(&rl->link, RDMA_REASON_DEVICE_REMOVED, -ENODEV, NULL);
	wait_event_cmd(link_gone, list_empty(&dev->links) && !dev->lingerers,
		       mutex_unlock(&devices_mutex), mutex_lock(&devices_mutex));
	mutex_unlock(&devices_mutex);

	rds_rdma_mrs_revoke(dev);
	ib_dealloc_pd(dev->pd);
	rds_rdma_dev_put(dev);
}

static struct ib_client client = {
	.name = "rds_rdma",
	.add = rds_rdma_add_device,
	.remove = rds_rdma_remove_device,
};

static int rds_rdma_paths_changed(struct notifier_block *block, unsigned long event, void *net)
{
	struct rds_rdma_link *rl;
	struct rds_rdma_dev *dev;

	if (!net_eq(net, &init_net))
		return NOTIFY_DONE;
	guard(mutex)(&devices_mutex);
	list_for_each_entry(dev, &devices, node)
		list_for_each_entry(rl, &dev->links, dev_node)
			queue_work(rds_rdma_workqueue, &rl->steer_work);
	return NOTIFY_DONE;
}

static struct notifier_block paths_notifier = { .notifier_call = rds_rdma_paths_changed };

int rds_rdma_devices_init(void)
{
	int err = ib_register_client(&client);

	if (!err)
		rdma_mpath_register(&paths_notifier);
	return err;
}

void rds_rdma_devices_exit(void)
{
	rdma_mpath_unregister(&paths_notifier);
	ib_unregister_client(&client);
}
