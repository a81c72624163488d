"""The one way in. Any input becomes a table, which the core reads in parts."""
