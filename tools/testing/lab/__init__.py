# SPDX-License-Identifier: GPL-2.0
"""Runs our modules in QEMU guests; see Documentation/testing.rst."""
from .build import BUILD
from .cache import TOP, LabError, host
from .channel import Job
from .guest import ADAPTERS, ALL, CM, RDS, STOCK, Guest, Spec, wait_until
from .session import Lab

__all__ = ["ADAPTERS", "ALL", "BUILD", "CM", "RDS", "STOCK", "TOP", "Guest", "Job", "Lab",
           "LabError", "Spec", "host", "wait_until"]
