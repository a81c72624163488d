"""What every layer needs: errors, options, settings, progress and safe output."""
