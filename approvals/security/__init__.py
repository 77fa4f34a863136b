"""Who a caller is, what they may do, and which addresses the server may call."""
