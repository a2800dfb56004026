"""The matplotlib painter."""
