"""Readers and writers: the only code that knows file formats."""

from mdlite.io.loading import load

__all__ = ["load"]
