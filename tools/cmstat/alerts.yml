# SPDX-License-Identifier: GPL-2.0-only
# Prometheus alert rules for the output of "cmstat counters --prometheus".
groups:
  - name: hawser
    rules:
      - alert: RdmaOutage
        expr: hawser_open_outages > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A mount, a disk or an RDS peer is down. Run "cmstat health" on the host.

      - alert: RdmaDeviceDown
        expr: max without (port) (hawser_port_healthy) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} cannot make connections."

      - alert: RdmaNoDevice
        expr: hawser_listeners unless count without (device, port) (hawser_port_healthy)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The host has no RDMA device.

      - alert: RdmaPathDown
        expr: hawser_path_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The path to {{ $labels.peer }} by {{ $labels.address }} is down."

      - alert: RdmaLinkFlapping
        expr: increase(hawser_events_total{reason="LINK_FLAPPING"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A connection keeps coming up and failing. Run "cmstat why" on the host.

      - alert: RdmaConnectsSlow
        expr: histogram_quantile(0.9, rate(hawser_connect_seconds_bucket[10m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A tenth of connects take over a second.
