"""Settles a file's layout from its head. The core then reads the rest without Python."""
