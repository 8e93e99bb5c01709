// SPDX-License-Identifier: GPL-2.0-only
/*
 * Maps memory that is to be one region, read and written by peers.  Its bytes must
 * keep their places in their pages, which a bounce buffer does only for whole pages.
 * So there we map whole pages, but copy only the region's own bytes: the rest of a
 * page is someone else's.
 */
#include <rdma/cm_verbs.h>

static size_t rdma_region_span(const struct scatterlist *sg)
{
	return PAGE_ALIGN(sg->offset + sg->length);
}

static void rdma_region_unmap_pages(struct device *dev, struct scatterlist *sgl, int nents)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(sgl, sg, nents, i)
		dma_unmap_page_attrs(dev, sg_dma_address(sg) - sg->offset, rdma_region_span(sg),
				     DMA_BIDIRECTIONAL, DMA_ATTR_SKIP_CPU_SYNC);
}

/**
 * rdma_region_map() - map memory for ib_map_mr_sg()
 * @ib: the device
 * @sgl: the memory; no entry spans more than dma_max_mapping_size() in whole pages
 * @nents: its entries
 *
 * Return: the entries that the device sees, or 0 if it cannot be mapped.
 */
int rdma_region_map(struct ib_device *ib, struct scatterlist *sgl, int nents)
{
	struct device *dev = ib->dma_device;
	struct scatterlist *sg;
	dma_addr_t address;
	int i;

	if (!rdma_may_bounce(ib))
		return ib_dma_map_sg(ib, sgl, nents, DMA_BIDIRECTIONAL);
	for_each_sg(sgl, sg, nents, i) {
		address = dma_map_page_attrs(dev, sg_page(sg), 0, rdma_region_span(sg),
					     DMA_BIDIRECTIONAL, DMA_ATTR_SKIP_CPU_SYNC);
		if (dma_mapping_error(dev, address)) {
			rdma_region_unmap_pages(dev, sgl, i);
			return 0;
		}
		sg_dma_address(sg) = address + sg->offset;
		sg_dma_len(sg) = sg->length;
	}
	rdma_region_sync(ib, sgl, nents, false);
	return nents;
}
EXPORT_SYMBOL_GPL(rdma_region_map);

/* Shows the CPU what peers have written, or peers what the CPU has. */
void rdma_region_sync(struct ib_device *ib, struct scatterlist *sgl, int nents, bool for_cpu)
{
	struct device *dev = ib->dma_device;
	struct scatterlist *sg;
	int i;

	if (rdma_may_bounce(ib)) {
		for_each_sg(sgl, sg, nents, i)
			(for_cpu ? dma_sync_single_for_cpu : dma_sync_single_for_device)
				(dev, sg_dma_address(sg), sg->length, DMA_BIDIRECTIONAL);
	} else if (!ib_uses_virt_dma(ib)) {
		(for_cpu ? dma_sync_sg_for_cpu : dma_sync_sg_for_device)
			(dev, sgl, nents, DMA_BIDIRECTIONAL);
	}
}
EXPORT_SYMBOL_GPL(rdma_region_sync);

void rdma_region_unmap(struct ib_device *ib, struct scatterlist *sgl, int nents)
{
	if (!rdma_may_bounce(ib)) {
		ib_dma_unmap_sg(ib, sgl, nents, DMA_BIDIRECTIONAL);
		return;
	}
	rdma_region_sync(ib, sgl, nents, true);
	rdma_region_unmap_pages(ib->dma_device, sgl, nents);
}
EXPORT_SYMBOL_GPL(rdma_region_unmap);
