"""Write metal_api.json: python derive_metal_api.py METAL_CPP_FOLDER PYOBJC_METAL_METADATA_FILE

The selectors of each class come from Apple's metal-cpp headers (Apache-2.0), which the mlx-metal wheel holds.
Argument types and constants come from Metal/_metadata.py of pyobjc-framework-Metal (MIT, Ronald Oussoren).
"""

import json
import re
import runpy
import sys
from pathlib import Path
from unittest.mock import MagicMock

CLASSES = """
    Device CommandQueue CommandBuffer ComputeCommandEncoder BlitCommandEncoder Buffer CompileOptions Library Function
    ComputePipelineDescriptor ComputePipelineState IndirectCommandBufferDescriptor IndirectCommandBuffer
    IndirectComputeCommand Error
"""
CONSTANTS = r"MTL(GPUFamily|Resource(Storage|Usage)|CommandBufferStatus|Math|Language|IndirectCommandType|PipelineOpt)"


def main(headers, metadata):
    text = "".join(file.read_text() for file in sorted(Path(headers).rglob("*.hpp")))
    spelled = dict(re.findall(r'_PRIVATE_DEF_SEL\((\w+),\s*"(.+?)"\)', text))
    parents = dict(re.findall(r"class (\w+) : public NS::\w+<\w+, (\w+)>", text))
    own = {}
    for name, body in re.findall(r"^_\w+_INLINE [^\n(]*?\b(?:MTL|NS)::(\w+)::\w+\(.*?\n\{(.*?)^\}", text, re.M | re.S):
        own.setdefault(name, set()).update(spelled[key] for key in re.findall(r"_PRIVATE_SEL\((\w+)\)", body))

    def selectors(name):
        return own.get(name, set()) | (selectors(parents[name]) if name in parents else set())

    sys.modules["objc"] = objc = MagicMock()
    namespace = runpy.run_path(metadata)
    known = {call.args[1].decode(): call.args[2] for call in objc.registerMetaDataForSelector.call_args_list}

    def types(selector):
        """Objective-C's encodings, after "o" for an output; "?" where PyObjC asks the runtime."""
        given = [known.get(selector, {}).get("arguments", {}).get(2 + at, {}) for at in range(selector.count(":"))]
        parts = [(each.get("type_modifier", b""), each.get("type", b"?")) for each in given]
        return " ".join("".join(part if isinstance(part, str) else part.decode() for part in each) for each in parts)

    constants = (entry.split("@") for entry in namespace["enums"].strip("$").split("$"))
    api = {
        "credit": " ".join(__doc__.splitlines()[2:]),
        "functions": sorted(namespace["functions"]),
        "constants": {name: int(value) for name, value in constants if re.match(CONSTANTS, name)},
        "classes": {name: {each: types(each) for each in sorted(selectors(name))} for name in CLASSES.split()},
    }
    Path(__file__).with_name("metal_api.json").write_text(json.dumps(api, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
