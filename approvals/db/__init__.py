"""Transactions, and the fast path for the queries that every request makes."""
