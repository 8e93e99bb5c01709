# SPDX-License-Identifier: GPL-2.0
"""Address resolution ends as soon as the neighbour is known, however the news comes."""
import pytest

from lab import Spec

# ucma_limits allows two minutes, all of which ib_core alone would take.
PROMPT = 40


def add_neighbour(guest):
    """Behind a veth, a neighbour answers before the call that asks it has returned.

    News of any neighbour wakes ib_core, so the entries are kept from changing.
    """
    guest.run("""ip netns add far
        ip link add near type veth peer name far netns far
        ip address add 198.51.100.1/24 dev near; ip link set near up
        ip -n far address add 198.51.100.2/24 dev far; ip -n far link set far up
        ip -n far neigh add 198.51.100.1 dev far lladdr $(cat /sys/class/net/near/address)
        sysctl net.ipv4.neigh.near.base_reachable_time_ms=600000
        ip netns exec far sysctl net.ipv6.conf.far.disable_ipv6=1
        rdma link add rxe1 type rxe netdev near""")
    guest.wait_for("grep -qs ffff:c633:6401 /sys/class/infiniband/rxe1/ports/1/gids/[12]")


@pytest.fixture
def guest(lab):
    return lab.guest(Spec(), setup=add_neighbour)


def test_an_answer_that_comes_at_once_is_not_missed(guest):
    for _ in range(3):
        guest.run("ip neigh flush dev near; ucma_limits 198.51.100.2 resolve", PROMPT)


def test_a_neighbour_is_asked_again_after_arp_has_given_up(guest):
    guest.run("sysctl net.ipv4.neigh.near.retrans_time_ms=100")
    job = guest.start("ucma_limits 198.51.100.3 resolve")
    guest.wait_for("ip neigh show 198.51.100.3 | grep -q FAILED")
    guest.run("ip -n far address add 198.51.100.3/24 dev far")
    job.wait(PROMPT)


def test_a_stale_neighbour_is_checked(guest):
    """The address has moved to another host, which has not announced it."""
    guest.run("""sysctl net.ipv4.neigh.near.delay_first_probe_time=1
        sysctl net.ipv4.neigh.near.retrans_time_ms=100
        ip neigh replace 198.51.100.2 dev near lladdr 02:00:00:00:00:99 nud stale
        ucma_limits 198.51.100.2 resolve""")
    guest.wait_for("! ip neigh show 198.51.100.2 | grep -q 02:00:00:00:00:99", PROMPT)
