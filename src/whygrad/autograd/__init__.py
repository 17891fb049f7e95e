"""Records what torch did as plain frozen data. The only code that touches private attributes of torch."""
