"""Every way in over HTTP. These packages translate and call; the rules live below them."""
