"""What each plot shows. `_report` draws it."""
