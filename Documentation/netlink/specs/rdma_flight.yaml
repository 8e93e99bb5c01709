# SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note

name: rdma_flight

protocol: genetlink

uapi-header: rdma/rdma_flight.h

doc: |
  Hawser's flight recorder: live RDMA connections, reports of failed ones, and
  a counter for each cause. A reader sees its own network namespace. Without
  CAP_NET_ADMIN there, it sees only the connections and reports of its real
  user id. An attribute that has no value is left out. A message can reach
  16 KiB, so receive into a buffer of 32 KiB.

definitions:
  -
    type: enum
    name: role
    entries: [ active, passive, listener ]
  -
    type: enum
    name: side
    entries: [ unknown, host, path, peer ]

attribute-sets:
  -
    name: rdma-flight
    name-prefix: rdma-flight-a-
    attributes:
      -
        name: pad
        type: pad
      -
        name: with-history
        type: flag
        doc: Asks for the steps of each connection.
      -
        name: layer
        type: string
        doc: The module that describes the connection, or that defines the reason.
      -
        name: netns
        type: u32
        doc: Inode number of the network namespace.
      -
        name: owner
        type: string
        doc: The command or module that made the connection. May hold any bytes.
      -
        name: kernel
        type: flag
        doc: The owner is a kernel module.
      -
        name: pid
        type: u32
        doc: The owner's process id, if the reader's pid namespace has one for it.
      -
        name: uid
        type: u32
        doc: The owner's real user id.
      -
        name: local-address
        type: binary
        doc: 4 bytes for IPv4; 16 for IPv6 or a GID.
      -
        name: local-port
        type: u32
        doc: In host byte order.
      -
        name: peer-address
        type: binary
        doc: As local-address.
      -
        name: peer-port
        type: u32
        doc: In host byte order.
      -
        name: device
        type: string
        doc: The RDMA device.
      -
        name: device-port
        type: u32
        doc: The device's port, or 0.
      -
        name: role
        type: u32
        enum: role
        doc: Which end started the connection.
      -
        name: stage
        type: string
        doc: How far the connection had come, in a few words.
      -
        name: state
        type: string
        doc: The state of the IB or iWARP connection manager.
      -
        name: established
        type: flag
        doc: The connection is up.
      -
        name: age-ms
        type: u32
        doc: Time since the connection was made.
      -
        name: tries
        type: u32
        doc: Copies sent of the latest message that needed an answer.
      -
        name: waited-ms
        type: u32
        doc: How long that message has waited, or did wait.
      -
        name: left-ms
        type: u32
        doc: Time until the wait fails, or 0.
      -
        name: step
        type: nest
        nested-attributes: step
        multi-attr: true
        doc: The history, oldest first within each layer.
      -
        name: id
        type: u64
        doc: Names a report within its namespace. Repeats keep it.
      -
        name: refusal
        type: flag
        doc: A request was refused before it had an id. Refusals are sampled.
      -
        name: first-time
        type: u64
        doc: Of the first repeat, in nanoseconds since the epoch.
      -
        name: last-time
        type: u64
        doc: Of the latest repeat.
      -
        name: code
        type: s32
        doc: A negative errno, a positive reject code or completion status, or 0.
      -
        name: detail
        type: string
        doc: The facts of this case. May quote process names.
      -
        name: reason
        type: string
        doc: The stable name of the cause.
      -
        name: cause
        type: string
        doc: The cause in plain words.
      -
        name: advice
        type: string
        doc: What to try next.
      -
        name: count
        type: u64
        doc: How often it happened.
      -
        name: side
        type: u32
        enum: side
        doc: Which part failed.
      -
        name: orderly
        type: flag
        doc: The peer closed in good order, which may be no failure.
      -
        name: recovered-time
        type: u64
        doc: When what failed next worked.
      -
        name: open
        type: flag
        doc: Something is waiting for the outage to end.
      -
        name: unsent
        type: u32
        doc: How many of the tries did not leave this host.
      -
        name: hidden-reports
        type: u32
        doc: Reports that this reader may not see.
      -
        name: open-outages
        type: u32
        doc: Outages that are open.
      -
        name: listeners
        type: u32
        doc: Ids that listen.
      -
        name: connected
        type: u32
        doc: Ids that are established.
      -
        name: waiting
        type: u32
        doc: Ids that are in a handshake or a disconnect.
      -
        name: connect-bounds-us
        type: binary
        sub-type: u32
        doc: The upper bound of each bucket of connect times.
      -
        name: connect-counts
        type: binary
        sub-type: u64
        doc: Connects in each bucket, and then those that took longer.
      -
        name: connect-sum-us
        type: u64
        doc: The time of all of them.
  -
    name: step
    attributes:
      -
        name: layer
        type: string
        doc: The module whose state machine took the step.
      -
        name: ago-ms
        type: u32
        doc: How long before the report, or the dump.
      -
        name: from
        type: string
        doc: The state before.
      -
        name: input
        type: string
        doc: The call, message or timer.
      -
        name: to
        type: string
        doc: The state after.
      -
        name: reason
        type: string
        doc: Why the input was dropped, refused or fatal.
      -
        name: code
        type: s32
        doc: As in a report.
      -
        name: count
        type: u32
        doc: How many times in a row.

operations:
  list:
    -
      name: connection-get
      doc: Lists the ids of rdma_cm. One that is stalled has a reason.
      attribute-set: rdma-flight
      dump:
        request:
          attributes:
            - with-history
        reply:
          attributes:
            - layer
            - netns
            - owner
            - kernel
            - pid
            - uid
            - local-address
            - local-port
            - peer-address
            - peer-port
            - device
            - device-port
            - role
            - stage
            - state
            - established
            - age-ms
            - tries
            - waited-ms
            - left-ms
            - step
            - unsent
            - reason
            - cause
            - advice
            - count
            - side
            - detail
    -
      name: report-get
      doc: Lists the stored reports. Each describes its latest sampled repeat.
      attribute-set: rdma-flight
      dump:
        reply:
          attributes:
            - layer
            - netns
            - owner
            - kernel
            - pid
            - uid
            - local-address
            - local-port
            - peer-address
            - peer-port
            - device
            - device-port
            - role
            - stage
            - state
            - established
            - age-ms
            - tries
            - waited-ms
            - left-ms
            - step
            - id
            - refusal
            - first-time
            - last-time
            - code
            - detail
            - reason
            - cause
            - advice
            - count
            - unsent
            - side
            - orderly
            - recovered-time
    -
      name: counter-get
      doc: Lists every reason, with its count in this namespace.
      attribute-set: rdma-flight
      dump:
        reply:
          attributes:
            - layer
            - reason
            - cause
            - advice
            - count
    -
      name: report-ntf
      doc: A report was added or repeated. It is empty; answer it with report-get.
      attribute-set: rdma-flight
      event:
        attributes: []
      mcgrp: reports
    -
      name: outage-get
      doc: Lists the outages of kernel modules that go on. The count is of failures.
      attribute-set: rdma-flight
      dump:
        reply:
          attributes:
            - layer
            - netns
            - owner
            - kernel
            - uid
            - local-address
            - local-port
            - peer-address
            - peer-port
            - device
            - device-port
            - role
            - stage
            - established
            - age-ms
            - tries
            - waited-ms
            - left-ms
            - unsent
            - open
            - first-time
            - last-time
            - reason
            - cause
            - advice
            - count
            - side
    -
      name: summary-get
      doc: Gives the totals of the namespace, to any user, in one message.
      attribute-set: rdma-flight
      dump:
        reply:
          attributes:
            - hidden-reports
            - open-outages
            - listeners
            - connected
            - waiting
            - connect-bounds-us
            - connect-counts
            - connect-sum-us

mcast-groups:
  list:
    -
      name: reports
