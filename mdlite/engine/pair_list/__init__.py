"""When the pair list is made, and how wide its buffer is."""
