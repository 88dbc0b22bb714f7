"""The Metal backend, through PyObjC: a batch is one command buffer."""

import os

# Apple's driver then waits longer before it kills work that holds up the display. The variable is undocumented, and
# has to be set before a device is opened; llama.cpp sets it for the same reason (ggml-metal.cpp).
os.environ.setdefault("AGX_RELAX_CDM_CTXSTORE_TIMEOUT", "1")
