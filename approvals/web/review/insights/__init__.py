"""One page of figures on how reviewing is going."""
