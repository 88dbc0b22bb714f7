"""The Metal backend, through PyObjC: a batch is one command buffer."""
