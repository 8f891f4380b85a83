"""Action logs, and the inverse-dynamics datasets made by joining them to stores."""
