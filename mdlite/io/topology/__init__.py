"""The .top and .itp formats: text -> preprocessor -> parser (with type lookup) -> assembly -> System."""

from mdlite.io.topology.assembly import assemble
from mdlite.io.topology.model import Topology, TopologyOptions
from mdlite.io.topology.parser import parse_topology, read_topology

__all__ = ["Topology", "TopologyOptions", "assemble", "parse_topology", "read_topology"]
