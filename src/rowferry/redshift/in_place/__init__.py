"""The views that stand in place of another tool's tables. `takeover` makes them, and loads keep them right."""
