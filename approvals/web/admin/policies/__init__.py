"""Policies: the list, the form and the tester."""

from approvals.web.admin.policies import pages, tester

__all__ = ["pages", "tester"]
