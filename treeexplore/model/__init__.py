"""The node table, and how a model reads a table. Knows no model library."""
