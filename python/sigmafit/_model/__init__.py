"""What a model is: its columns and its terms."""
