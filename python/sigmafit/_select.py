"""Pickles of selections from 0.1 and 0.2 name this module."""

from sigmafit._results.selection import Selection

__all__ = ["Selection"]
