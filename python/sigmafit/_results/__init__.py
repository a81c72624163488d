"""What the public functions return, and how it is saved."""
