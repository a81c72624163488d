"""Tables and plots of plain values."""
