#include "toolchain/gcov/network.h"

#include <errno.h>

#include "base/array.h"
#include "toolchain/gcov/flow.h"

#define NONE UINT32_MAX
#define UNREACHED INT64_MAX
#define STEPS_PER_ARC 4096
/* Far above any real count, and low enough that no arithmetic on an excess overflows. */
#define MAX_EXCESS (1LL << 60)

/* A link is a way out of a node: twice an arc's index, plus 1 if the way is against the arc. */
struct gcov_network_node {
	uint32_t first_link;
	int64_t excess;
	/* For the search at hand. */
	int64_t cost;
	uint32_t via; /* the last link of the cheapest way here */
	uint32_t next_queued;
	bool is_queued;
};

/* What one more unit over a link costs, and how many units can go at that cost. */
struct step {
	int64_t cost, room;
};

void gcov_network_deinit(struct gcov_network *network)
{
	free(network->arcs);
	free(network->nodes);
	free(network->next_links);
}

int gcov_network_add(struct gcov_network *network, struct gcov_network_arc arc)
{
	if (ARRAY_RESERVE(network->arcs, network->arc_capacity, network->arc_count + 1) < 0)
		return -ENOMEM;
	network->arcs[network->arc_count++] = arc;
	return 0;
}

static uint32_t start_of(const struct gcov_network *network, uint32_t link)
{
	return link & 1 ? network->arcs[link / 2].to : network->arcs[link / 2].from;
}

static uint32_t end_of(const struct gcov_network *network, uint32_t link)
{
	return start_of(network, link ^ 1);
}

/* A step back towards the wanted count earns what the step away from it has cost. */
static struct step step_over(const struct gcov_network *network, uint32_t link)
{
	const struct gcov_network_arc *arc = &network->arcs[link / 2];
	int64_t raise = arc->raise_cost, lower = arc->lower_cost, lose = lower + arc->loss_cost;

	if (link & 1) {
		if (arc->count > arc->wanted)
			return (struct step){-raise, arc->count - arc->wanted};
		if (arc->count > arc->kept)
			return (struct step){lower, arc->count - arc->kept};
		return (struct step){lose, arc->count - arc->least};
	}
	if (arc->count < arc->kept)
		return (struct step){-lose, arc->kept - arc->count};
	if (arc->count < arc->wanted)
		return (struct step){-lower, arc->wanted - arc->count};
	return (struct step){raise, arc->most - arc->count};
}

static int link_nodes(struct gcov_network *network)
{
	size_t count = 0;

	for (size_t i = 0; i < network->arc_count; i++)
		count = MAX(count, MAX(network->arcs[i].from, network->arcs[i].to) + 1UL);
	if (ARRAY_RESERVE(network->nodes, network->node_capacity, count) < 0 ||
	    ARRAY_RESERVE(network->next_links, network->link_capacity, 2 * network->arc_count) < 0)
		return -ENOMEM;
	network->node_count = count;
	for (size_t i = 0; i < count; i++)
		network->nodes[i] = (struct gcov_network_node){.first_link = NONE};
	for (uint32_t link = 0; link < 2 * network->arc_count; link++) {
		struct gcov_network_node *node = &network->nodes[start_of(network, link)];
		struct gcov_network_arc *arc = &network->arcs[link / 2];

		network->next_links[link] = TAKE(node->first_link, link);
		arc->count = arc->wanted;
		node->excess += link & 1 ? arc->count : -arc->count;
		if (llabs(node->excess) > MAX_EXCESS)
			return -E2BIG;
	}
	return 0;
}

/* Finds the cheapest way to each node. Costs can be negative, so this is Bellman and Ford's search.
 */
static bool search(struct gcov_network *network, uint32_t source)
{
	struct gcov_network_node *nodes = network->nodes;
	uint32_t last = source;

	network->steps_left -= (int64_t)network->node_count;
	for (size_t i = 0; i < network->node_count; i++)
		nodes[i].cost = i == source ? 0 : UNREACHED;
	nodes[source].next_queued = NONE;
	for (uint32_t at = source; at != NONE; at = nodes[at].next_queued) {
		for (uint32_t link = nodes[at].first_link; link != NONE;
		     link = network->next_links[link]) {
			struct step step = step_over(network, link);
			uint32_t next = end_of(network, link);

			if (--network->steps_left < 0)
				return false;
			if (!step.room || nodes[at].cost + step.cost >= nodes[next].cost)
				continue;
			nodes[next].cost = nodes[at].cost + step.cost;
			nodes[next].via = link;
			if (TAKE(nodes[next].is_queued, true))
				continue;
			nodes[next].next_queued = NONE;
			nodes[last].next_queued = next;
			last = next;
		}
		nodes[at].is_queued = false;
	}
	return true;
}

/* The node with too little that the search has reached most cheaply, or NONE. */
static uint32_t nearest_lack(const struct gcov_network *network)
{
	int64_t cost = UNREACHED;
	uint32_t nearest = NONE;

	for (uint32_t i = 0; i < network->node_count; i++) {
		if (network->nodes[i].excess < 0 && network->nodes[i].cost < cost) {
			cost = network->nodes[i].cost;
			nearest = i;
		}
	}
	return nearest;
}

/* Sends as much as the cheapest way can take at its present cost. */
static void send(struct gcov_network *network, uint32_t source, uint32_t target)
{
	struct gcov_network_node *nodes = network->nodes;
	int64_t amount = MIN(nodes[source].excess, -nodes[target].excess);

	for (uint32_t at = target; at != source; at = start_of(network, nodes[at].via))
		amount = MIN(amount, step_over(network, nodes[at].via).room);
	for (uint32_t at = target; at != source; at = start_of(network, nodes[at].via))
		network->arcs[nodes[at].via / 2].count += nodes[at].via & 1 ? -amount : amount;
	nodes[source].excess -= amount;
	nodes[target].excess += amount;
}

int gcov_network_balance(struct gcov_network *network)
{
	int r = link_nodes(network);

	if (r < 0)
		return r;
	network->steps_left = STEPS_PER_ARC * (int64_t)network->arc_count;
	for (uint32_t source = 0; source < network->node_count; source++) {
		while (network->nodes[source].excess > 0) {
			if (!search(network, source))
				return -E2BIG;

			uint32_t target = nearest_lack(network);

			if (target == NONE)
				return -ENOENT;
			send(network, source, target);
		}
	}
	return 0;
}
