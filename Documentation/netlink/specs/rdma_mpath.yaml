# SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note

name: rdma_mpath

protocol: genetlink

uapi-header: rdma/rdma_mpath.h

doc: |
  Hawser's table of paths, which says which addresses are one peer. It belongs to
  the network namespace, in which anyone may read it. An address is 4 bytes for
  IPv4 and 16 for IPv6.

definitions:
  -
    type: enum
    name: state
    entries: [ idle, up, held, down ]

attribute-sets:
  -
    name: rdma-mpath
    name-prefix: rdma-mpath-a-
    attributes:
      -
        name: pad
        type: pad
      -
        name: replace
        type: flag
        doc: The peers that are given replace the whole table.
      -
        name: peer
        type: nest
        multi-attr: true
        nested-attributes: peer
      -
        name: path
        type: nest
        multi-attr: true
        nested-attributes: path
        doc: A peer has from 2 to 8, and the first names it.
      -
        name: address
        type: binary
        doc: The peer's end of a path.
      -
        name: local
        type: binary
        doc: This host's end, as it was set.
      -
        name: first-address
        type: binary
        doc: The address of the peer's first path.
      -
        name: source
        type: binary
        doc: This host's end, as it is used.
      -
        name: trunk
        type: flag
        doc: The entry belongs to a trunked NFS mount, and was not set.
      -
        name: state
        type: u32
        enum: state
      -
        name: hold-ms
        type: u32
        doc: How long it must still be in order before it is used again.
      -
        name: reason
        type: string
        doc: The name of the reason why it is down or held.
      -
        name: cause
        type: string
        doc: That reason in words.
      -
        name: links
        type: u32
      -
        name: sent
        type: u64
        doc: In bytes.
      -
        name: received
        type: u64
        doc: In bytes.
      -
        name: failovers
        type: u64
        doc: Links that left it because it had failed.
  -
    name: peer
    subset-of: rdma-mpath
    attributes:
      -
        name: path
  -
    name: path
    subset-of: rdma-mpath
    attributes:
      -
        name: address
      -
        name: local

operations:
  name-prefix: rdma-mpath-cmd-
  list:
    -
      name: set
      doc: |
        Adds peers, each in place of any that has its first address. All are taken
        or none. EEXIST means that an address is another peer's, and ENOSPC that the
        table would have over 1,024.
      attribute-set: rdma-mpath
      flags: [ uns-admin-perm ]
      do:
        request:
          attributes: [ replace, peer ]
    -
      name: del
      doc: Removes the peer that has this address, or fails with ENOENT.
      attribute-set: rdma-mpath
      flags: [ uns-admin-perm ]
      do:
        request:
          attributes: [ address ]
    -
      name: get
      doc: One message for each path.
      attribute-set: rdma-mpath
      dump:
        reply:
          attributes:
            - first-address
            - address
            - local
            - source
            - trunk
            - state
            - hold-ms
            - reason
            - cause
            - links
            - sent
            - received
            - failovers
