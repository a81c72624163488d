"""Pickles of groups from 0.1 and 0.2 name this module."""

from sigmafit._results.groups import GroupFits

__all__ = ["GroupFits"]
