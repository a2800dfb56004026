"""The user's table: its columns, what they hold, and slices of its rows. Knows no model."""
