"""The ways of sending: a folder for each `Delivery.Medium`, listed in `registry`."""
