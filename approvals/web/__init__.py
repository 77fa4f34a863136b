"""The HTTP entry points. They translate requests and responses; what is allowed is decided below them."""
