# SPDX-License-Identifier: GPL-2.0
"""Each of our ends against a scripted peer, which does what Linux's never would."""
from pathlib import Path

import pytest
from recorder import reasons

from lab import CM, Spec, nfs


def serve(guest):
    nfs.export(guest, "insecure")
    nfs.start(guest)
    guest.write("/tmp/peer.py", Path(__file__).with_name("nfs_peer.py"))
    guest.run(f"cd {nfs.EXPORT}; touch file; ln -s somewhere link; seq 5000 >numbers")


@pytest.fixture(scope="module", params=["rxe", "siw"])
def fabric(request):
    return request.param


@pytest.fixture
def guest(lab, fabric):
    kernel = {"rxe": "debug", "siw": "debian"}[fabric]
    return lab.guest(Spec(CM | {"rpcrdma"}, kernel, fabric), setup=serve)


def play(guest, scene):
    return guest.start(f"python3 /tmp/peer.py {scene} {guest.ip}")


def mount_proxy(guest, scene, options=""):
    proxy = play(guest, scene)
    proxy.expect("listening")
    guest.run(nfs.mount_command(guest, options=f"noacl {options}").replace("20049", "20050"))
    return proxy


def unmount_proxy(guest, proxy):
    proxy.expect("seen")
    stats, = nfs.transports(guest)
    guest.run("umount /mnt")
    proxy.wait()
    return stats


def test_bad_calls_get_the_rfcs_answer_and_harm_no_other_client(guest):
    with nfs.mounted(guest, guest, options="noac"):
        play(guest, "bad_calls").wait(300)
        assert guest.out("tail -n1 /mnt/numbers") == "5000"
        assert nfs.transports(guest)[0]["connects"] == 1
    assert {"RPC_BAD_MESSAGE", "RPC_BAD_VERSION"} <= reasons(guest)


def test_the_server_takes_every_kind_of_chunk(guest):
    # The scripted peer does not retry a write that NFSv4's grace period refuses.
    guest.wait_for("grep -x Y /proc/fs/nfsd/v4_end_grace")
    play(guest, "chunks").wait(300)
    assert "RPC_TOO_LARGE" in reasons(guest)


def test_bad_replies_are_dropped_and_a_finished_call_is_fenced(guest):
    proxy = mount_proxy(guest, "bad_replies")
    assert "Input/output error" in guest.run("stat /mnt/refused", check=False).stderr
    guest.run("dd if=/mnt/numbers of=/tmp/read bs=3001 count=1 iflag=direct; ! stat /mnt/returned\n"
              f"head -c 3001 {nfs.EXPORT}/numbers | cmp - /tmp/read")
    stats = unmount_proxy(guest, proxy)
    assert (stats["bad_replies"], stats["bad_xids"], stats["connects"]) == (11, 1, 2)
    assert stats["local_invalidations"] == 2
    assert "RPC_REFUSED" in reasons(guest)


@pytest.mark.parametrize("fabric", ["rxe"], scope="module")
def test_a_write_with_immediate_data_is_not_a_message(guest):
    proxy = mount_proxy(guest, "immediate_data")
    guest.run("dd if=/mnt/numbers of=/tmp/read bs=16k count=1 iflag=direct\n"
              f"head -c 16k {nfs.EXPORT}/numbers | cmp - /tmp/read")
    stats = unmount_proxy(guest, proxy)
    assert (stats["connects"], stats["bad_replies"], stats["bad_xids"]) == (2, 0, 0)


def test_credits_are_kept_and_a_resend_takes_a_new_connection(guest):
    proxy = mount_proxy(guest, "credits", "timeo=120,retrans=9")
    guest.run("! stat /mnt/start; for name in a b c d e; do stat /mnt/$name & done; wait")
    assert unmount_proxy(guest, proxy)["connects"] == 2
    assert "RPC_TIMEOUT" in reasons(guest)


def test_a_signal_fences_the_calls_memory(guest):
    proxy = mount_proxy(guest, "signals")
    lookup = guest.start("exec stat /mnt/inline")
    proxy.expect("holding a lookup")
    lookup.kill()
    guest.run("! stat /mnt/next")
    assert nfs.transports(guest)[0]["connects"] == 1

    listing = guest.start("exec ls /mnt")
    proxy.expect("holding a listing")
    listing.kill()
    stats, = nfs.transports(guest)
    assert stats["local_invalidations"] and stats["connects"] == 1
    guest.run("! stat /mnt/ended")
    assert "numbers" in guest.out("ls /mnt")
    assert unmount_proxy(guest, proxy)["connects"] == 2
