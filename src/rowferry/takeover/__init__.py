"""Checks another tool's tables against our copies, and puts views of ours in their place."""
