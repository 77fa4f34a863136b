"""Standing approvals: the offer to give one, and the pages that list them."""
